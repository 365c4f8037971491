COPY (WITH offers AS (FROM '@IN@/part.parquet' JOIN '@IN@/partsupp.parquet' ON p_partkey = ps_partkey JOIN '@IN@/supplier.parquet' ON s_suppkey = ps_suppkey
    JOIN '@IN@/nation.parquet' ON s_nationkey = n_nationkey JOIN '@IN@/region.parquet' ON n_regionkey = r_regionkey
    WHERE p_size = 15 AND p_type LIKE '%BRASS' AND r_name = 'EUROPE')
  SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment FROM offers
  QUALIFY ps_supplycost = min(ps_supplycost) OVER (PARTITION BY p_partkey) ORDER BY 1 DESC, 3, 2, 4 LIMIT 100
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

COPY (SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) FROM '@IN@/partsupp.parquet' JOIN '@IN@/part.parquet' ON p_partkey = ps_partkey
    ANTI JOIN (FROM '@IN@/supplier.parquet' WHERE s_comment LIKE '%Customer%Complaints%') ON ps_suppkey = s_suppkey
  WHERE p_brand <> 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%' AND p_size IN (49, 14, 23, 45, 19, 3, 36, 9)
  GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

COPY (WITH worths AS (SELECT ps_partkey, sum(ps_supplycost * ps_availqty) AS worth
    FROM '@IN@/partsupp.parquet' JOIN '@IN@/supplier.parquet' ON ps_suppkey = s_suppkey JOIN '@IN@/nation.parquet' ON s_nationkey = n_nationkey WHERE n_name = 'GERMANY' GROUP BY 1)
  FROM worths WHERE worth > (SELECT sum(worth) FROM worths) / (SELECT count(*) FROM '@IN@/supplier.parquet') ORDER BY 2 DESC
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

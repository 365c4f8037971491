COPY (WITH small AS (SELECT l_extendedprice FROM '@IN@/lineitem.parquet' JOIN '@IN@/part.parquet' ON p_partkey = l_partkey WHERE p_brand = 'Brand#23' AND p_container = 'MED BOX'
    QUALIFY l_quantity < 0.2 * avg(l_quantity) OVER (PARTITION BY l_partkey))
  SELECT (sum(l_extendedprice) / 7)::DECIMAL(38,6) FROM small
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

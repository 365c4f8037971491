COPY (SELECT (100 * sum(if(p_type LIKE 'PROMO%', l_extendedprice * (1 - l_discount), 0)) / sum(l_extendedprice * (1 - l_discount)))::DECIMAL(38,6)
  FROM '@IN@/lineitem.parquet' JOIN '@IN@/part.parquet' ON l_partkey = p_partkey WHERE l_shipdate >= DATE '1995-09-01' AND l_shipdate < DATE '1995-10-01'
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

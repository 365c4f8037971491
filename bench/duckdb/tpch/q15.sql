COPY (WITH revenues AS (SELECT l_suppkey, sum(l_extendedprice * (1 - l_discount)) AS revenue FROM '@IN@/lineitem.parquet'
    WHERE l_shipdate >= DATE '1996-01-01' AND l_shipdate < DATE '1996-04-01' GROUP BY 1)
  SELECT s_suppkey, s_name, s_address, s_phone, revenue FROM '@IN@/supplier.parquet' JOIN revenues ON s_suppkey = l_suppkey
  WHERE revenue = (SELECT max(revenue) FROM revenues) ORDER BY 1
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

COPY (WITH large AS (SELECT l_orderkey, sum(l_quantity) AS quantity FROM '@IN@/lineitem.parquet' GROUP BY 1 HAVING quantity > 300)
  SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, quantity
  FROM large JOIN '@IN@/orders.parquet' ON o_orderkey = l_orderkey JOIN '@IN@/customer.parquet' ON c_custkey = o_custkey ORDER BY 5 DESC, 4 LIMIT 100
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

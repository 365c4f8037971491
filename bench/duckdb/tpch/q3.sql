COPY (SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)), o_orderdate, o_shippriority
  FROM '@IN@/customer.parquet' JOIN '@IN@/orders.parquet' ON c_custkey = o_custkey JOIN '@IN@/lineitem.parquet' ON l_orderkey = o_orderkey
  WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
  GROUP BY 1, 3, 4 ORDER BY 2 DESC, 3 LIMIT 10
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

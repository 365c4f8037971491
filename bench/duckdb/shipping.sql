SET preserve_insertion_order = false;
COPY (SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue
  FROM '@IN@/customer.parquet' JOIN '@IN@/orders.parquet' ON c_custkey = o_custkey JOIN '@IN@/lineitem.parquet' ON l_orderkey = o_orderkey
  WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
  GROUP BY l_orderkey ORDER BY revenue DESC, l_orderkey LIMIT 10) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false);

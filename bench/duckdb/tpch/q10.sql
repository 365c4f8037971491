COPY (WITH lost AS (SELECT o_custkey, sum(l_extendedprice * (1 - l_discount)) AS revenue FROM '@IN@/orders.parquet' JOIN '@IN@/lineitem.parquet' ON l_orderkey = o_orderkey
    WHERE o_orderdate >= DATE '1993-10-01' AND o_orderdate < DATE '1994-01-01' AND l_returnflag = 'R' GROUP BY 1)
  SELECT c_custkey, c_name, revenue, c_acctbal, n_name, c_address, c_phone, c_comment
  FROM lost JOIN '@IN@/customer.parquet' ON c_custkey = o_custkey JOIN '@IN@/nation.parquet' ON c_nationkey = n_nationkey ORDER BY 3 DESC LIMIT 20
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

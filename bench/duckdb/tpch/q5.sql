COPY (SELECT n_name, sum(l_extendedprice * (1 - l_discount))
  FROM '@IN@/customer.parquet' JOIN '@IN@/orders.parquet' ON c_custkey = o_custkey JOIN '@IN@/lineitem.parquet' ON l_orderkey = o_orderkey
    JOIN '@IN@/supplier.parquet' ON l_suppkey = s_suppkey AND c_nationkey = s_nationkey
    JOIN '@IN@/nation.parquet' ON s_nationkey = n_nationkey JOIN '@IN@/region.parquet' ON n_regionkey = r_regionkey
  WHERE r_name = 'ASIA' AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01' GROUP BY 1 ORDER BY 2 DESC
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

SET preserve_insertion_order = false;
COPY (SELECT l.*, p_brand, o_orderdate, c_name, n_name
  FROM '@IN@/lineitem.parquet' l JOIN '@IN@/part.parquet' ON p_partkey = l_partkey JOIN '@IN@/orders.parquet' ON o_orderkey = l_orderkey
    JOIN '@IN@/customer.parquet' ON c_custkey = o_custkey JOIN '@IN@/nation.parquet' ON n_nationkey = c_nationkey
) TO '@OUT@' (FORMAT parquet, PER_THREAD_OUTPUT true, OVERWRITE_OR_IGNORE true);

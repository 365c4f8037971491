COPY (SELECT o_orderpriority, count(*) FROM '@IN@/orders.parquet'
  WHERE o_orderdate >= DATE '1993-07-01' AND o_orderdate < DATE '1993-10-01'
    AND o_orderkey IN (SELECT l_orderkey FROM '@IN@/lineitem.parquet' WHERE l_commitdate < l_receiptdate)
  GROUP BY 1 ORDER BY 1
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

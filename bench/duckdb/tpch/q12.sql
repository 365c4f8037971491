COPY (SELECT l_shipmode, count_if(o_orderpriority IN ('1-URGENT', '2-HIGH')), count_if(o_orderpriority NOT IN ('1-URGENT', '2-HIGH'))
  FROM '@IN@/orders.parquet' JOIN '@IN@/lineitem.parquet' ON o_orderkey = l_orderkey
  WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate
    AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1995-01-01'
  GROUP BY 1 ORDER BY 1
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

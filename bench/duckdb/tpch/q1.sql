COPY (SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(l_extendedprice * (1 - l_discount)),
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
    avg(l_quantity)::DECIMAL(38,6), avg(l_extendedprice)::DECIMAL(38,6), avg(l_discount)::DECIMAL(38,6), count(*)
  FROM '@IN@/lineitem.parquet' WHERE l_shipdate <= DATE '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

SET preserve_insertion_order = false;
COPY (SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(l_extendedprice * (1 - l_discount)),
  sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), count(*)
  FROM '@IN@/lineitem.parquet' WHERE l_shipdate <= DATE '1998-09-02' GROUP BY ALL) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false);

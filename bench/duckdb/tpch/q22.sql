COPY (WITH chosen AS (SELECT c_custkey, c_acctbal, c_phone[:2] AS code FROM '@IN@/customer.parquet' WHERE code IN ('13', '31', '23', '29', '30', '18', '17'))
  SELECT code, count(*), sum(c_acctbal) FROM chosen ANTI JOIN '@IN@/orders.parquet' ON o_custkey = c_custkey
  WHERE c_acctbal > (SELECT avg(c_acctbal) FROM chosen WHERE c_acctbal > 0) GROUP BY 1 ORDER BY 1
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');

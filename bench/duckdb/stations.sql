SET preserve_insertion_order = false;
COPY (SELECT station, min(degrees), max(degrees), round(sum(degrees) * 10)::BIGINT, count(*)
  FROM read_csv('@IN@/measurements.txt', delim = ';', header = false, auto_detect = false, quote = '', columns = {station: 'VARCHAR', degrees: 'DOUBLE'})
  GROUP BY station) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false);

import * as w from "weirflow";

interface Reading {
  id: number;
  sensor: string;
  at: string;
  value: number;
  note: string;
}

const schema = "id:INT64:REQUIRED,sensor:STRING:REQUIRED,at:TIMESTAMP:REQUIRED,value:FLOAT64:REQUIRED,note:STRING";

export default w.pipeline("width", (p, { case: name, data, out }) => {
  const from = (file: string, format: w.Format<unknown>) => p.read(w.fromFiles(`${data}/${file}`, format));
  const readings = () => from("plain.csv", w.csv({ schema })) as w.PCollection<Reading>;
  const timed = () => readings().withTimestamps((row) => row.at);
  const values = (rows: w.PCollection<Reading>) => rows.map((row) => [row.sensor, row.value]);
  const toTable = (options: object) => void readings().write(w.toBigQuery("bench.readings", { schema, ...options }));

  const cases: Record<string, () => w.PCollection<unknown> | void> = {
    "read csv": readings,
    "read csv as strings": () => from("plain.csv", w.csv()),
    "read csv, gzip": () => from("plain.csv.gz", w.csv({ schema })),
    "read csv, European spellings": () => from("european.csv", w.csv({ schema })),
    "read csv, 200 columns": () => from("wide.csv", w.csv()),
    "read csv, long non-ASCII text": () => from("long.csv", w.csv({ schema })),
    "read jsonl": () => from("plain.jsonl", w.jsonl({ schema })),
    "read jsonl, nested": () => from("nested.jsonl", w.jsonl()),
    "read json": () => from("plain.json", w.json()),
    "read lines": () => from("plain.jsonl", w.lines()),
    "read xml": () => from("plain.xml", w.xml({ record: "reading" })),
    "read avro": () => from("plain.avro", w.avro()),
    "read parquet": () => from("plain.parquet", w.parquet()),
    "async map": () => readings().map(async (row) => row),
    parDo: () => readings().parDo({ process: (row) => [row] }),
    reshuffle: () => readings().reshuffle(),
    distinct: () => readings().distinct(),
    groupByKey: () =>
      readings()
        .keyBy((row) => row.sensor)
        .groupByKey()
        .map(([sensor, rows]) => [sensor, [...rows].length]),
    "mean by compound key": () =>
      readings()
        .map((row) => [[row.sensor, row.note], row.value])
        .combinePerKey(w.combiners.mean),
    "sliding windows": () => values(timed().windowInto(w.slidingWindows("6h", "1h"))).combinePerKey(w.combiners.max),
    sessions: () => values(timed().windowInto(w.sessions("30m"))).combinePerKey(w.combiners.sum),
    "side input": () => {
      const rows = readings();
      const mean = rows.map((row) => row.value).combineGloballyAsSingleton(w.combiners.mean);
      return rows.filter((row, { sides }) => row.value > sides.mean, { sides: { mean } });
    },
    "write csv": () => readings().write(w.toFiles(`${out}/rows`, w.csv())),
    "write table, JSON files": () => toTable({ tempFileFormat: "JSON" }),
    "write table, Avro files": () => toTable({ tempFileFormat: "AVRO" }),
    "write table, streaming inserts": () => toTable({ method: "STREAMING_INSERTS" }),
    "write table, Storage Write API": () => toTable({ method: "STORAGE_WRITE_API" }),
    "write table, default stream": () => toTable({ method: "STORAGE_API_AT_LEAST_ONCE" }),
    "read table, export": () => p.read(w.fromBigQuery({ table: "bench.readings" })),
    "read table, Storage Read API": () => p.read(w.fromBigQuery({ table: "bench.readings", method: "DIRECT_READ" })),
  };
  if (name === "") p.create(Object.keys(cases)).write(w.toFiles(`${out}/cases`, w.lines()));
  else cases[name]()?.write(w.toFiles(`${out}/rows`, w.jsonl()));
});

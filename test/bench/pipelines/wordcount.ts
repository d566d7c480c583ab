import { combiners, fromFiles, jsonl, lines, pipeline, toFiles } from "weirflow";

export default pipeline("wordcount", (p, { data, out }) => {
  p.read(fromFiles(`${data}/text/*.txt`, lines()))
    .flatMap((line) => line.split(" "))
    .keyBy((word) => word)
    .combinePerKey(combiners.count)
    .map(([word, count]) => ({ word, count }))
    .write(toFiles(`${out}/wordcount`, jsonl()));
});

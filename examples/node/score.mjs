// Answers each line of JSON with a line of JSON: `node score.mjs model.onnx < requests.jsonl`.
// A request is one row, or an array of rows. One that fails gets {"error": ...}, and the exit status is then 1.

import { createInterface } from "node:readline";

import { load } from "./model.mjs";

// JSON has no NaN or infinity, and its readers round a long integer.
function asJson(_, value) {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  return typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
}

const score = await load(process.argv[2]);
for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
  if (!line.trim()) continue;
  try {
    const request = JSON.parse(line.trim());
    const answer = Array.isArray(request) ? await score(request) : (await score([request]))[0];
    console.log(JSON.stringify(answer, asJson));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
    process.exitCode = 1;
  }
}

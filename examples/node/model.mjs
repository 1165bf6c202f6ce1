// A model that `plan.to_onnx` wrote, as a function from rows to rows. docs/onnx.md has the layout of the tensors.

import ort from "onnxruntime-node";

const PART = /:(null|lengths)\d*$/;
const ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  float32: Float32Array,
  float64: Float64Array,
};

const part = (name, kind, depth) => `${name}:${kind}${depth || ""}`;
const tensor = (type, items, shape = [items.length]) =>
  new ort.Tensor(type, type === "string" ? items : ARRAYS[type].from(items), shape);

// A typed array would silently truncate 39.5, wrap a large integer and read "" as 0.
function element(value, type, column) {
  if (value === null) return type === "string" ? "" : type === "int64" ? 0n : 0;
  if (type === "string" && typeof value === "string" && !value.includes("\0")) return value;
  if (type === "bool" && typeof value === "boolean") return value;
  if (type === "float64" && typeof value === "number") return value;
  if (type === "float32" && typeof value === "number" && isFinite(Math.fround(value)) === isFinite(value)) return value;
  const isLong = typeof value === "bigint" || (type === "int64" && typeof value === "string" && /^-?\d+$/.test(value));
  if (type.startsWith("int") && (Number.isSafeInteger(value) || isLong)) {
    const whole = BigInt(value);
    if (BigInt.asIntN(Number(type.slice(3)), whole) === whole) return type === "int64" ? whole : Number(whole);
  }
  throw new Error(`Column "${column}" holds ${typeof value} ${value}, and the model takes ${type}.`);
}

function cell(row, column) {
  const field = (outer, key) => (outer === null ? null : Object.hasOwn(outer ?? {}, key) ? outer[key] : undefined);
  const value = Object.hasOwn(row, column) ? row[column] : column.split(".").reduce(field, row);
  if (value === undefined) throw new Error(`Column "${column}" is missing. Send null if it has no value.`);
  return value;
}

function list(value, column) {
  if (value !== null && !Array.isArray(value)) throw new Error(`Column "${column}" holds ${value}, and not an array.`);
  return value;
}

function addColumn(feed, names, { name, type, shape }, rows) {
  const column = name.replace(/:input$/, "");
  let items = rows.map((row) => cell(row, column));
  for (let depth = 0; ; depth++) {
    feed[part(name, "null", depth)] = tensor("bool", items.map((item) => item === null));
    if (!names.includes(part(name, "lengths", depth))) break;
    const lists = items.map((item) => list(item, column) ?? []);
    feed[part(name, "lengths", depth)] = tensor("int64", lists.map((own) => BigInt(own.length)));
    items = lists.flat();
  }
  let sizes = [items.length];
  if (shape.length === 2) {
    const size = typeof shape[1] === "number" ? shape[1] : (items.find((item) => item !== null)?.length ?? 0);
    const vectors = items.map((item) => list(item, column) ?? Array(size).fill(0));
    if (vectors.some((own) => own.length !== size || own.includes(null))) {
      throw new Error(`Column "${column}" must hold Vectors of ${size} numbers.`);
    }
    [items, sizes] = [vectors.flat(), [items.length, size]];
  }
  feed[name] = tensor(type, items.map((item) => element(item, type, column)), sizes);
}

function cut(items, lengths) {
  let end = 0;
  return Array.from(lengths, (length) => items.slice(end, (end += Number(length))));
}

function readColumn(results, name) {
  const { type, data, dims } = results[name];
  const withNulls = (items, depth) => {
    const mask = results[part(name, "null", depth)]?.data;
    return mask ? items.map((item, at) => (mask[at] ? null : item)) : items;
  };
  let items = Array.from(data, (value) => (type === "bool" ? Boolean(value) : value));
  if (dims.length === 2) return withNulls(cut(withNulls(items, 1), Array(dims[0]).fill(dims[1])), 0);
  let depth = 0;
  while (part(name, "lengths", depth) in results) depth++;
  items = withNulls(items, depth);
  while (depth--) items = withNulls(cut(items, results[part(name, "lengths", depth)].data), depth);
  return items;
}

export async function load(path) {
  const session = await ort.InferenceSession.create(path, { logSeverityLevel: 4 });
  const inputs = session.inputMetadata.filter(({ name }) => !PART.test(name));
  const outputs = session.outputNames.filter((name) => !PART.test(name));
  return async function score(rows) {
    const feed = {};
    for (const input of inputs) addColumn(feed, session.inputNames, input, rows);
    const results = await session.run(feed, { logSeverityLevel: 4 }).catch((error) => {
      // A value that the model refuses fails a node whose name is the message.
      throw new Error(/Name:'(.*) \(check \d+\)'/s.exec(error.message)?.[1] ?? error.message);
    });
    const columns = outputs.map((name) => [name, readColumn(results, name)]);
    return rows.map((_, at) => Object.fromEntries(columns.map(([name, cells]) => [name, cells[at]])));
  };
}

// Runs a folder from `conformance export` on onnxruntime-web's WebAssembly backend, under Node.
//
//     npm install && node run.js DIR && conformance run -b recorded:DIR

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import * as ort from "onnxruntime-web";
import protobuf from "protobufjs";

// The fields of ONNX's TensorProto that a bundle uses.
const TensorProto = protobuf
  .parse("message T { repeated int64 dims = 1; optional int32 type = 2; optional bytes data = 9; }")
  .root.lookupType("T");
// By ONNX's number for each element type. onnxruntime-web has no bfloat16 or 8-bit floats.
const TYPES = {
  1: ["float32", Float32Array],
  2: ["uint8", Uint8Array],
  3: ["int8", Int8Array],
  4: ["uint16", Uint16Array],
  5: ["int16", Int16Array],
  6: ["int32", Int32Array],
  7: ["int64", BigInt64Array],
  9: ["bool", Uint8Array],
  10: ["float16", Uint16Array],
  11: ["float64", Float64Array],
  12: ["uint32", Uint32Array],
  13: ["uint64", BigUint64Array],
};
const LACKING = /Could not find an implementation|unsupported data type/;

function readTensor(file) {
  const { dims, type, data } = TensorProto.decode(fs.readFileSync(file));
  if (!TYPES[type]) throw new Error(`unsupported data type: ${type}`);
  const [name, TypedArray] = TYPES[type];
  return new ort.Tensor(name, new TypedArray(Uint8Array.from(data).buffer), dims.map(Number));
}

function writeTensor(file, { dims, type: name, data: values }) {
  const type = Number(Object.keys(TYPES).find((number) => TYPES[number][0] === name));
  const data = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
  fs.writeFileSync(file, TensorProto.encode({ dims, type, data }).finish());
}

async function runCase(folder) {
  const model = fs.readFileSync(path.join(folder, "model.onnx"));
  const session = await ort.InferenceSession.create(model, { logSeverityLevel: 4 });
  try {
    for (const set of fs.readdirSync(folder).filter((name) => name.startsWith("test_data_set_"))) {
      const file = (kind, number) => path.join(folder, set, `${kind}_${number}.pb`);
      const inputs = session.inputNames.map((name, n) => [name, readTensor(file("input", n))]);
      const outputs = await session.run(Object.fromEntries(inputs));
      session.outputNames.forEach((name, n) => writeTensor(file("output", n), outputs[name]));
    }
  } finally {
    await session.release();
  }
}

const bundle = process.argv[2];
ort.env.wasm.numThreads = 1;
ort.env.logLevel = "fatal";
for (const name of fs.readdirSync(bundle).filter((name) => name.startsWith("test_"))) {
  const folder = path.join(bundle, name);
  for (const note of ["error.txt", "unsupported.txt"]) fs.rmSync(path.join(folder, note), { force: true });
  try {
    await runCase(folder);
  } catch (error) {
    const note = LACKING.test(error) ? "unsupported.txt" : "error.txt";
    fs.writeFileSync(path.join(folder, note), String(error));
  }
}
const device = {
  device: "WebAssembly",
  kind: "software",
  profile: "relaxed", // its tanh is up to 5.7 ULP off, where the strict profile allows 5
  versions: { "onnxruntime-web": ort.env.versions.web, node: process.versions.node },
  label: `onnxruntime-web under Node, ${os.arch()}`,
  os: os.type(),
  machine: os.arch(),
  cpu: os.cpus()[0]?.model ?? "",
};
fs.writeFileSync(path.join(bundle, "device.json"), JSON.stringify(device, null, 2));

// The Node half of browser.py, which puts the files that this reads beside it.

import { readFileSync } from "node:fs";
import convnet from "convnetjs";
import { predict } from "./model.mjs";
import { Session, unpacked } from "./page.mjs";

const { page, layers, activation, batch, rate, X, y } = JSON.parse(readFileSync("job.json"));

function theirNetwork() {
  const net = new convnet.Net();
  net.makeLayers([
    { type: "input", out_sx: 1, out_sy: 1, out_depth: X[0].length },
    ...layers.slice(0, -1).map(([rows]) => ({ type: "fc", num_neurons: rows.length, activation })),
    { type: "regression", num_neurons: 1 },
  ]);
  const dense = net.layers.filter((layer) => layer.filters);
  layers.forEach(([rows, biases], k) => {
    rows.forEach((row, j) => dense[k].filters[j].w.set(row));
    dense[k].biases.w.set(biases);
  });
  return net;
}

/** Their first answers, and their best times in turns of 50 ms, for each of `count` items. */
function race(works, count) {
  const sides = works.map((work) => ({ answer: work(), seconds: Infinity }));
  for (let round = 0; round < 15; round++) {
    works.forEach((work, k) => {
      const start = performance.now();
      let calls = 0;
      for (; performance.now() < start + 50; calls++) work();
      sides[k].seconds = Math.min(
        sides[k].seconds,
        (performance.now() - start) / 1e3 / calls / count,
      );
    });
  }
  return { ours: sides[0], ConvNetJS: sides[1] };
}

const volumes = X.map((row) => new convnet.Vol(row));
const session = new Session(await unpacked(page));
// Its gradient is half of the squared error's, and the loss that it reports is double.
const options = { learning_rate: 2 * rate, momentum: 0, batch_size: batch };
const trainer = new convnet.Trainer(theirNetwork(), options);
const untrained = theirNetwork();

function ourEpoch() {
  session.wanted += session.stepsAnEpoch;
  session.advance(Infinity);
  return session.learners[0].loss;
}

const theirEpoch = () =>
  volumes.reduce((sum, x, i) => sum + trainer.train(x, [y[i]]).cost_loss, 0) / (2 * X.length);

const predicting = (rows) => [
  () => predict(rows),
  () => rows.map((row) => [untrained.forward(new convnet.Vol(row)).w[0]]),
];

const results = {
  [`a step of ${batch} rows`]: race([ourEpoch, theirEpoch], session.stepsAnEpoch),
  [`predict ${X.length} rows`]: race(predicting(X), 1),
  "predict one row": race(predicting(X.slice(0, 1)), 1),
};
console.log(JSON.stringify(results));

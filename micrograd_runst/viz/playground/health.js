// A neuron's health: "dead" if it is off at every point, "saturated" if it is flat at nearly all of
// them, and otherwise "".

const MOSTLY = 0.95; // the share of the points on which a saturated neuron is flat

function healthOfNeuron(outputs, slopes, flat) {
  if (slopes.every((slope, i) => slope === 0 && outputs[i] === 0)) return "dead";
  const flatOn = slopes.filter((slope) => Math.abs(slope) < flat).length;
  const isHinge = slopes.includes(0) && slopes.includes(1); // a ReLU is meant to be off at times
  return flatOn >= MOSTLY * slopes.length && !isHinge ? "saturated" : "";
}

function healthOfLayers({ layers }, scene, { activation, slope }) {
  let first = 0;
  return layers.map(({ size }) =>
    range(first, (first += size)).map((k) =>
      healthOfNeuron(activation(k), slope(k), scene.flatSlope),
    ),
  );
}

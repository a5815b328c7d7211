// Say in one sentence how a model's training is going and, if it is going wrong, in what way.

const BLOWN_UP = 5; // times its lowest loss
const FITTING = 0.45; // a model fits if its error is at most this share of the error of guessing
const PROGRESS = 0.05; // a loss that falls by a smaller share in half of the run has stalled
const OVERFITTED = 0.1; // the share by which the validation loss must rise above its lowest
const CLEARLY = 0.2; // a loss that changes by this share has clearly changed
const FEWEST_EPOCHS = 10; // from which a trend can be told

const roughly = (x) => formatted(+x.toPrecision(2));
const isClearlyBelow = (loss, other) => loss < other - CLEARLY * Math.abs(other);

/**
 * Returns the training `loss`, whether the model `fits` its training points, and a `sentence`.
 * If something is wrong, it also has the kind of `trouble`, a `heading`, and `advice` for the case
 * that no other learning rate helps.
 */
function diagnose(learner, scene, onPoints) {
  learner.firstLoss ??= scene.meanLoss(learner.look(scene.points, learner.initial), scene.training);
  const loss = scene.meanLoss(onPoints, scene.training);
  const outputs = range(0, scene.classes ? 1 : Math.min(learner.outputs, scene.targets.length));
  const error = mean(outputs.map((k) => scene.error(onPoints, scene.training, k)));
  const guessing = mean(outputs.map((k) => scene.errorOfGuessing(k)));
  const fits = guessing ? error <= FITTING * guessing : loss <= learner.firstLoss;
  const health = healthOfLayers(learner, scene, onPoints);

  const signs = { learner, scene, onPoints, loss, error, fits, health };
  for (const check of [diverged, stoppedEarly, deadLayer, blownUp, overfitting, stuck, noTrouble]) {
    const found = check(signs);
    if (found) return { loss, fits, health, ...found };
  }
}

const LOOK_INSIDE = "Click a point, and look for a huge number or a NaN in its backward pass.";

function diverged({ learner }) {
  if (!learner.divergedIn) return;
  return {
    trouble: "diverged",
    heading: `Training diverged in epoch ${learner.divergedIn}`,
    sentence:
      "the loss or a weight became NaN or infinite, so the weights went back to the start of that epoch.",
    advice: LOOK_INSIDE,
  };
}

function stoppedEarly({ learner: { isStoppedEarly, best } }) {
  if (!isStoppedEarly) return;
  return {
    heading: "Stopped early",
    sentence: `these are the weights of epoch ${best.epoch}, when the validation loss was lowest.`,
  };
}

function deadLayer(signs) {
  const l = signs.health.findIndex((states) => states.every((state) => state === "dead"));
  if (l < 0) return;
  const { peak } = blownUp(signs) ?? {};
  const dead = `each neuron of layer ${l} (crossed out) gives 0 at every point, so no gradient gets through it.`;
  return {
    trouble: "dead",
    heading: peak ? "Blown up, with a dead layer" : "Dead layer",
    sentence: peak ? `the loss reached ${roughly(peak)}, and ${dead}` : dead,
    advice: "Use a leaky ReLU, whose slope is never 0.",
  };
}

/** A loss that leaps up and down is judged by its recent peak, so that the diagnosis holds still. */
function blownUp({ learner, loss, fits }) {
  const { training } = learner.history;
  let [lowest] = extent([learner.firstLoss], training.slice(0, -FEWEST_EPOCHS));
  let worst;
  for (const recent of [...training.slice(-FEWEST_EPOCHS), loss]) {
    const isFarAbove = recent - lowest > (BLOWN_UP - 1) * Math.abs(lowest);
    if (isFarAbove && !(recent < worst?.to)) worst = { from: lowest, to: recent };
    lowest = Math.min(lowest, recent);
  }
  if (fits || !worst) return;
  return {
    trouble: "blown up",
    peak: worst.to,
    heading: "Blown up",
    sentence: `the loss was once ${roughly(worst.from)}, and has since been as high as ${roughly(worst.to)}.`,
    advice: LOOK_INSIDE,
  };
}

function overfitting({ learner }) {
  const { best, history } = learner;
  if (!best || learner.epoch < best.epoch + FEWEST_EPOCHS) return;
  const [training, validation] = [history.training, history.validation].map(lately);
  // A rise that is tiny beside the first epoch's loss is only the noise of a good fit.
  const rise = OVERFITTED * largest([best.loss, history.validation[0]]);
  const [before] = extent(history.training.filter((_, i) => history.epoch[i] <= best.epoch));
  if (!(validation > best.loss + rise && isClearlyBelow(training, before))) return;
  return {
    trouble: "overfitting",
    heading: "Overfitting",
    sentence: `since epoch ${best.epoch} the training loss has fallen, but the validation loss has risen from ${roughly(best.loss)} to about ${roughly(validation)}.`,
  };
}

function stuck({ learner, scene, onPoints, error, fits, health }) {
  const { epoch, training } = learner.history;
  if (fits || learner.epoch < clamp(learner.epochs / 3, FEWEST_EPOCHS, 10 * FEWEST_EPOCHS)) return;
  const [[before], now] = [extent(training.slice(0, training.length >> 1)), lately(training)];
  const isLevelWith = (loss) => now >= loss - PROGRESS * Math.abs(loss);
  if (!isLevelWith(before)) return;

  let symptom = scene.classes
    ? `${percent(error, 0)} of the training points are still wrong`
    : `the mean error is still ${roughly(error)}`;
  let advice = "Look at the model's size, its first weights, and the noise in the data.";
  const flat = mostlyFlatLayer(health);
  if (flat) {
    symptom = flat;
    advice = "Scale the inputs to about ±1, or start with smaller weights.";
  } else if (isLinear(learner, onPoints)) {
    advice =
      "This model is linear: to follow data that bends, it needs a hidden layer with an activation function.";
  }
  return {
    trouble: "stuck",
    heading: "Stuck",
    sentence: `the loss has hardly fallen since epoch ${epoch[training.findIndex(isLevelWith)]}, and ${symptom}.`,
    advice,
  };
}

function noTrouble({ learner, loss }) {
  if (!learner.factorsUsed.size) return { sentence: "Not trained yet. Press Play." };
  const [first, now] = [learner.firstLoss, loss].map(roughly);
  if (first === now) return { sentence: `The loss is still about ${now}.` };
  const moved = loss < learner.firstLoss ? "fallen" : "risen";
  return { sentence: `The loss has ${moved} from ${first} to ${now}.` };
}

/** The median of the last quarter of a curve. */
function lately(losses) {
  const sorted = Float64Array.from(losses.slice(-Math.ceil(losses.length / 4))).sort();
  return sorted[sorted.length >> 1];
}

/** Describe the first layer in which most neurons are dead, or most are saturated. */
function mostlyFlatLayer(health) {
  for (const [l, states] of health.entries()) {
    for (const state of ["dead", "saturated"]) {
      const count = states.filter((other) => other === state).length;
      if (count > states.length / 2)
        return `${percent(count / states.length, 0)} of layer ${l} is ${state}`;
    }
  }
}

/** Whether the model is nothing but layers with no activation function. */
function isLinear({ layers }, { outputs, activation }) {
  if (!layers.length || !layers.every((l) => l.isDirect && l.activation === "linear")) return false;
  const last = activation(total(layers.slice(0, -1).map((layer) => layer.size)));
  return last.every((x, i) => x === outputs[0][i]);
}

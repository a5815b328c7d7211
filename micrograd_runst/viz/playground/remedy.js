// Find a remedy for a run that went wrong, by trying it first.
//
// A trial trains a hidden copy of the model from its first weights, at another learning rate. It
// takes the same batches as the page, so starting again at that rate repeats the trial exactly.

const TRIAL_FACTORS = [0, -1, 1, -2, 2, -3].map((power) => 10 ** power); // of the model's own rate

class Trials {
  finished = [];

  constructor(session, index, scene) {
    this.work = this.runAll(session, index, scene);
  }

  *runAll(session, index, scene) {
    const hidden = session.copyWithOnly(index);
    const [learner] = hidden.learners;
    const steps = Math.min(hidden.allSteps, learner.trialSteps);
    for (const factor of TRIAL_FACTORS) {
      hidden.reset();
      Object.assign(hidden, { rateFactor: factor, wanted: steps });
      while (hidden.work.next().value !== "idle") yield;
      const outcome = diagnose(learner, scene, learner.look(scene.points));
      this.finished.push({ factor, steps, isShort: steps < hidden.allSteps, ...outcome });
      yield;
    }
  }
}

/**
 * Returns a `sentence`, and perhaps a `button` with what it does: `stopEarly`, or start again at
 * `factor` times the model's own rate. `needsTrials` means that it is too soon to tell.
 */
function findRemedy(diagnosis, learner, trials, stepsSoFar) {
  if (!diagnosis.trouble) return {};
  if (diagnosis.trouble === "overfitting") {
    return {
      sentence: "The model is learning the noise in its training points.",
      button: `Go back to epoch ${learner.best.epoch}`,
      stopEarly: true,
    };
  }
  const ownRate = largest(learner.rates);
  if (learner.rateAddress < 0 || !ownRate) {
    return { sentence: "The page cannot change this optimiser's rate, so try another in Python." };
  }

  const rate = (factor) => brief(+(factor * ownRate).toPrecision(2));
  const result = ({ isShort, factor, loss, trouble }) =>
    `in a ${isShort ? "short " : ""}trial at rate ${rate(factor)}, the loss fell to ${roughly(loss)}` +
    (trouble === "stuck" ? ", but no further." : ".");
  const used = [...learner.factorsUsed];
  const isThisRun = ({ factor }) => used.length === 1 && used[0] === factor;
  const helpful = trials.finished.filter((trial) => helps(trial, diagnosis, learner));

  const ahead = helpful.find((trial) => isThisRun(trial) && trial.steps > stepsSoFar);
  if (ahead) return { sentence: `Keep going: ${result(ahead)}` };

  const others = helpful.filter((trial) => !isThisRun(trial));
  const asMade = others.find(({ factor, fits }) => factor === 1 && fits);
  if (!asMade && trials.finished.length < TRIAL_FACTORS.length) {
    return { sentence: "Trying other learning rates…", needsTrials: true };
  }
  const best = asMade ?? others.toSorted((a, b) => a.loss - b.loss)[0];
  if (!best) {
    const [low, high] = extent(TRIAL_FACTORS).map(rate);
    const tried = `${trials.finished[0].isShort ? "Short trials" : "Trials"} at rates from ${low} to ${high}`;
    return { sentence: `${tried} did not help. ${diagnosis.advice}` };
  }
  return {
    sentence: `The rate was too ${best.factor < largest(used) ? "high" : "low"}: ${result(best)}`,
    button: `Start again at rate ${rate(best.factor)}`,
    factor: best.factor,
  };
}

/** Whether a trial ended well enough to be offered. */
function helps(trial, diagnosis, learner) {
  if (["diverged", "dead", "blown up"].includes(trial.trouble)) return false;
  if (!(trial.loss < learner.firstLoss)) return false;
  return diagnosis.trouble !== "stuck" || isClearlyBelow(trial.loss, diagnosis.loss);
}

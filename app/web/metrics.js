// What each metric is called, how it is written, and what it means in plain words.

import { MISSING, amount, fixed, number, percent, quoted } from "./format.js";

const decimals = (value) => (Math.abs(value) < 100 ? fixed(value, 3) : number(value));

// The weightier come first, and the very first stands for the model in lists.
const METRICS = {
  two: (sought) => [
    {
      key: "auc",
      label: "AUC",
      write: decimals,
      meaning: `How often a row that is ${sought} is ranked above one that is not: 0.5 is a coin toss, and 1 is perfect.`,
    },
    ACCURACY,
    {
      key: "recall",
      label: "Recall",
      write: percent,
      meaning: `Of the rows that are ${sought}, the share that it catches.`,
    },
    {
      key: "precision",
      label: "Precision",
      write: percent,
      meaning: `Of the rows that it flags as ${sought}, the share that really are.`,
    },
    {
      key: "f1",
      label: "F1",
      write: decimals,
      meaning: "Precision and recall in one score, which is 1 only if both are perfect.",
    },
    {
      key: "average_precision",
      label: "Average precision",
      write: decimals,
      meaning: "Precision, averaged over every cut-off: 1 is perfect.",
    },
    LOG_LOSS,
  ],
  many: () => [
    ACCURACY,
    {
      key: "auc",
      label: "AUC",
      write: decimals,
      meaning: "How well it tells each class from the rest: 0.5 is a coin toss, and 1 is perfect.",
    },
    {
      key: "f1",
      label: "F1",
      write: decimals,
      meaning: "How well it finds each class, with rare ones counting as much: 1 is perfect.",
    },
    LOG_LOSS,
  ],
  amounts: () => [
    {
      key: "r2",
      label: "R²",
      write: decimals,
      meaning: "The share of the differences between rows that it explains: 1 is perfect.",
    },
    {
      key: "mae",
      label: "MAE",
      write: amount,
      meaning: "How far an answer is from the truth, on average.",
    },
    {
      key: "rmse",
      label: "RMSE",
      write: amount,
      meaning: "How far an answer is from the truth, with large misses counting more.",
    },
  ],
};

const MASE = {
  key: "mase",
  label: "MASE",
  write: decimals,
  meaning: "Its error, over the usual change of a series from one season to the next.",
};

const ACCURACY = {
  key: "accuracy",
  label: "Accuracy",
  write: percent,
  meaning: "The share of rows that get the right answer.",
};

const LOG_LOSS = {
  key: "log_loss",
  label: "Log loss",
  write: decimals,
  meaning: "How far its probabilities are from the truth: 0 is perfect.",
};

export function metricsOf({ task, classes, metrics: { positive, mase } }) {
  if (mase !== undefined) return [MASE, ...METRICS.amounts().slice(1)];
  if (task === "regression") return METRICS.amounts();
  if (positive !== undefined) return METRICS.two(quoted(positive));
  // Among two classes, moonfit 0.1 gave the F1 of the second, whichever that was.
  return METRICS.many().filter(({ key }) => key !== "f1" || classes?.length !== 2);
}

export function score({ key, write }, scores) {
  return typeof scores[key] === "number" ? write(scores[key]) : MISSING;
}

/** The rows that some scores were measured on: in a few words, and in full. */
export function rowsOf({ measured_on, split, split_column }) {
  if (measured_on === "training")
    return { brief: "training rows", full: "the very rows that it learnt from" };
  const column = quoted(split_column);
  if (split === "time")
    return {
      brief: "later rows",
      full: `rows that are later, by ${column}, than those it learnt from`,
    };
  if (split === "group")
    return { brief: `new ${split_column}`, full: `rows whose ${column} it had never met` };
  return { brief: "random rows", full: "rows that were picked at random and kept from it" };
}

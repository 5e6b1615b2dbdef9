// Each lesson trains twice: with the settings that go wrong, then with one of them mended.

const PLAIN = {
  activation: "relu",
  learning_rate: 0.5,
  batch_size: "full",
  epochs: 1000,
  restarts: 1,
  seed: 0,
};

export const LESSONS = [
  {
    title: "A line is not enough",
    summary: "No straight cut can separate a ring from its centre.",
    settings: { ...PLAIN, shape: "circles", hidden: [] },
    cure: { hidden: [8] },
    before: {
      caption: "No hidden layer",
      moral: "Without a hidden layer the boundary is a straight line, however long it trains.",
    },
    after: {
      caption: "One hidden layer of 8",
      moral: "Each hidden unit adds a line, and together they enclose the centre.",
    },
  },
  {
    title: "Rate too high",
    summary: "Each step overshoots, so the loss jumps about.",
    settings: {
      ...PLAIN,
      shape: "spirals",
      hidden: [12, 12],
      activation: "tanh",
      learning_rate: 10,
      epochs: 2000,
    },
    cure: { learning_rate: 0.3 },
    before: {
      caption: "Learning rate 10",
      moral: "The steps are so long that they leap over the valley, and the loss never settles.",
    },
    after: { caption: "Learning rate 0.3", moral: "Shorter steps follow the slope down." },
  },
  {
    title: "Rate too low",
    summary: "A thousand tiny steps end close to where they began.",
    settings: { ...PLAIN, shape: "moons", hidden: [16], learning_rate: 0.00002 },
    cure: { learning_rate: 0.5 },
    before: {
      caption: "Learning rate 0.00002",
      moral: "The direction is right, but the steps are too short to get anywhere.",
    },
    after: {
      caption: "Learning rate 0.5",
      moral: "Longer steps arrive within the same number of epochs.",
    },
  },
  {
    title: "A bad local minimum",
    summary: "An unlucky start gets stuck. Restarts find a way out.",
    settings: { ...PLAIN, shape: "xor", hidden: [2], activation: "tanh", seed: 3 },
    cure: { restarts: 10 },
    before: {
      caption: "One random start",
      moral: "The loss levels off in a hollow, from which every small step leads up.",
    },
    after: {
      caption: "The best of 10 starts",
      moral: "Another start lies on a slope that leads all the way down.",
    },
  },
];

// The service speaks to programs, of routes and options. Here its sentences get the page's words.

const ADVICE = [
  [/ See GET \/\S+/, ""],
  [/ To switch anyway, .*/, ""],
  [/`types` overrules this/, "Its type can be changed in the preview"],
  [/overrule this with `types`/, "give one a type in the preview"],
  [/`ignore` names it\./, "You left it out."],
  [/`ignore` it/, "leave it out in the preview"],
  [/`task` to (\w+)/, "`task` to $1 under “More options”"],
  [/The stored file versions\/\S+/, "This version's file"],
  [/The store has no versions\/\S+/, "This version's file is missing."],
  [/set `bad_cells` to gap/, "let it count as empty"],
  [/send `header=true`/, "set “Header” to “Has a header”"],
  [/send `header=false`/, "set “Header” to “No header”"],
  [/Ask for CSV, with `Accept: text\/csv`/, "Download it as CSV"],
  [/Keep fewer columns, or ask for CSV, with `Accept: text\/csv`/, "Download it as CSV"],
  [/ If it had more, note that `curl.*/, ""],
  [/the column to be predicted as the `target`/, "another `target`"],
  [/`promote` asked for it/, "It was sent live on request"],
  [/Send a table as/, "Choose a table saved as"],
  [/ If it is text, name its true charset in the Content-Type/, " Save it as CSV in UTF-8"],
  [/, unless it is UTF-16 and needs its charset in the Content-Type/, ""],
  [/no better than the baseline(, which ignores the columns)?/, "no better than guessing"],
  [/its log_loss is/, "its log loss is"],
  [/its rmse is/, "its RMSE is"],
  [/fit time_limit/, "fit the time limit"],
  [/learning_rate (?=\d)/, "learning rate "],
];

const OPTIONS = new Map([
  ["target", "“Column to predict”"],
  ["task", "“Task”"],
  ["positive", "“Class to look for”"],
  ["time", "“Order in time”"],
  ["group", "“Rows that belong together”"],
  ["weight", "“Row weights”"],
  ["exposure", "“Exposure”"],
  ["gaps", "“Values that mean missing”"],
  ["time_limit", "“Time limit”"],
  ["note", "“Note”"],
  ["name", "“Model name”"],
  ["sheet", "“Sheet”"],
  ["types", "The preview"],
  ["ignore", "The preview"],
]);

// Where nothing of the service's sentence would help.
const BY_CODE = new Map([
  ["no_profile", "This needs a model that was trained by a newer moonfit. Train it again."],
  [
    "unknown_job",
    "The service no longer knows of this training. Look under Models, or train again.",
  ],
]);

export function reworded(message, code) {
  const advised = ADVICE.reduce((text, [theirs, ours]) => text.replace(theirs, ours), message);
  // What stands in single quotes came from the user's table, and stays as it is.
  const ticked = /(?<!\w)'.*?'(?!\w)|`([\w.]+)`/g;
  const named = (whole, name) => (name ? (OPTIONS.get(name) ?? name.replace(/[_.]/g, " ")) : whole);
  return BY_CODE.get(code) ?? advised.replace(ticked, named);
}

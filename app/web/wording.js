// The service advises programs, of routes and options. The page keeps the cause, and by a
// message's code gives advice of its own.

const UNREADABLE = "Correct it, or let it count as empty.";
const ADVICE = new Map([
  ["unknown_model", ""],
  ["unknown_version", ""],
  ["not_a_number", UNREADABLE],
  ["not_a_date", UNREADABLE],
  ["not_a_time", UNREADABLE],
  ["no_header", "If the first row is the header, set “Header” to “Has a header”."],
  ["doubtful_header", "If the file has no header, set “Header” to “No header”."],
  ["too_large_for_excel", "Download it as CSV."],
  ["unreadable_file", "Choose a table saved as CSV in UTF-8, Excel, Parquet or JSON."],
]);

// Where nothing of the service's message would help.
const MESSAGES = new Map([
  ["no_profile", "This needs a model that was trained by a newer moonfit. Train it again."],
  [
    "unknown_job",
    "The service no longer knows of this training. Look under Models, or train again.",
  ],
  ["too_many_classes", "That column has too many different values to predict. Choose another."],
  ["damaged_file", "This model's file is damaged."],
]);

// The options that have no field of their own name.
const LABELS = new Map([
  ["name", "Model name"],
  ["types", "Type"],
  ["ignore", "Leave out"],
  ["gaps", "Values that mean missing"],
]);

// What stands in single quotes came from the user's table, and stays as it is.
const OPTION = /(?<!\w)'.*?'(?!\w)|`([\w.]+)`/g;
const FIRST_SENTENCE = /^(?:(?<!\w)'.*?'(?!\w)|.)*?\.(?= |$)/s;

/** A message of the service, with each option called as the page calls it. */
export function worded(message, code) {
  const [cause] = FIRST_SENTENCE.exec(message) ?? [message];
  const advised = ADVICE.has(code) ? `${cause} ${ADVICE.get(code)}`.trim() : message;
  const named = (whole, option) => (option ? `“${labelOf(option.split(".").at(-1))}”` : whole);
  return MESSAGES.get(code) ?? advised.replace(OPTION, named);
}

function labelOf(option) {
  const label = document.getElementsByName(option)[0]?.closest("label");
  return LABELS.get(option) ?? label?.firstChild.textContent.trim() ?? option.replace("_", " ");
}

// What the routes under /api/ reply.

type Decision = "allow" | "alert" | "redact" | "deny" | "kill";
type Action = Decision | "ask";
/** A number for each decision, in that order. */
type Counts = number[];
type Child = Node | string | number | false | null | undefined | Child[];
/** Fills the page until the signal says that it has been left. */
type Page = (main: HTMLElement, route: URL, signal: AbortSignal) => void;

interface AuditRecord {
  seq: number;
  time: string;
  run: string;
  run_id: string;
  kind: string;
  decision: Decision;
  rule: string;
  target: string;
  program: string;
  argv: string[];
  pid: number;
  uid: number;
  count: number;
  reason?: string;
  operation?: string;
  address?: string;
  asked?: boolean;
}

interface Found {
  records: AuditRecord[];
  newest: number;
  before: number | null;
}

interface RunSummary {
  id: string;
  name: string;
  time: number;
  counts: Counts;
  risk: number;
  live: boolean;
}

interface Overview {
  progress: number;
  start: number;
  step: number;
  bars: Counts[];
  total: Counts;
  lost: number;
  rules: [string, Counts][];
  riskiest: RunSummary[];
  runs: RunSummary[];
  run_count: number;
  live: number;
}

interface Timed {
  start: number;
  end: number;
  decision: Decision;
  rule: string;
  reason: string | null;
}

interface RunProcess extends Timed {
  parent: number | null;
  pid: number;
  argv: string[];
  is_fork: boolean;
  refusals: number;
}

interface Thing extends Timed {
  kind: string;
  target: string;
  operation: string | null;
  program: string;
  count: number;
}

type Listed = "writes" | "reads" | "hosts" | "rails" | "refusals";
type Track = "processes" | "writes" | "reads" | "hosts" | "rails";

interface Some<Item> {
  count: number;
  items: Item[];
  cut: boolean;
}

interface Activity extends Record<Listed, Some<Thing>> {
  id: string;
  name: string;
  start: number;
  end: number;
  total: Counts;
  milestones: AuditRecord[];
  /** It changes with the journal, if that is kept. */
  journal: number | null;
  /** The time of its latest record. */
  last: number;
  kill: AuditRecord | null;
  processes: Some<RunProcess>;
  timeline: Record<Track, Counts[]>;
  whole: boolean;
  live: boolean;
}

interface StepSummary {
  step: number;
  command: string;
  /** Each sort of change, with how many there are and the first few. */
  did: [string, number, string[]][];
  refused: { request: string; rule: string; reason: string | null }[];
  refusals: number;
  undone: boolean;
}

interface Steps {
  no_undo: boolean;
  changed: number;
  steps: StepSummary[];
  skipped: number;
  /** A path, its kind and its step. */
  run_later: [string, string, number][];
  /** A request, and the command that allows it. */
  unanswered: [string, string][];
  dropped_until: number | null;
}

/** With neither, it is the whole run. */
interface Undoing {
  step?: number;
  file?: FileChange;
}

interface FileChange {
  what: string;
  text: string;
  paths: number[][];
  patch: string | null;
}

interface Question {
  id: string;
  run: string;
  kind: string;
  target: string;
  argv: string[];
  rule: string;
  reason: string | null;
  operation: string | null;
  folder: string;
  parents: string[];
  workspace: string;
  key: string;
  run_id?: string;
  deadline?: number;
}

interface PolicyFile {
  profiles: string[];
  file: string;
  text: string;
  version: string | null;
}

type Fields = Record<string, unknown>;

interface Draft {
  saved: PolicyFile;
  text: string;
  /** The ids of the inherited rules that the user has agreed to replace. */
  replacing: string[];
  /** Earlier texts, each with what an edit took from it and what that left. */
  lost: { what: string; text: string; left: string }[];
}

interface Saving {
  saved?: PolicyFile;
  conflict?: { file: PolicyFile; patch: string };
  replacing?: string[];
}

interface Outline {
  id: string;
  action: Action;
  file: string;
  written: Fields;
}

interface Replacement {
  id: string;
  former: Outline | null;
  is_rail: boolean;
}

interface Checked {
  /** Each with its line. There are none while the text is no YAML. */
  rules: [number, Fields][] | null;
  in_force?: number;
  rails?: number;
  inherited?: Outline[];
  replaced?: Replacement[];
  findings?: { id: string; text: string }[];
  error?: { line: number | null; message: string; help: string | null; whole: string };
}

interface Ruling {
  action: Action;
  rule: string;
  reason: string | null;
  kind: string;
  target: string;
  remark: string | null;
  workspace: string;
  made_up: boolean;
}

interface Change {
  kind: string;
  target: string;
  was: Action;
  was_rule: string;
  now: Action;
  rule: string;
  by_edit: boolean;
}

interface Replayed {
  changes: [Change, number][];
  judged: number;
  /** By the edit. */
  changed: number;
  left_out: number;
  cut: boolean;
}

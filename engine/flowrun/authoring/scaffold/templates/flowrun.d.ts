// What a flowrun workflow can use, for editors. A script picks it up with this first line:
//   /// <reference path="./flowrun.d.ts" />

/// <reference lib="es2024" />

declare namespace Flowrun {
  type Outcome = 'confirmed' | 'rejected' | 'unverified'
  type Severity = 'P0' | 'P1' | 'P2' | 'P3'
  /** A JSON Schema, draft 7 or 2020-12. */
  type Schema = { [keyword: string]: any }
  type Model = 'haiku' | 'sonnet' | 'opus' | 'fable' | 'inherit' | (string & {})
  type Grant = 'write' | 'commit' | 'web' | 'network' | 'mcp' | (string & {})
  /** A shell string, or a program and its arguments. */
  type Command = string | string[]

  interface AgentOptions {
    /** The call's name in the progress view, the record and test cases. */
    label?: string
    /** Default: the phase that is current at the call. */
    phase?: string
    /** The result is then a value that fits it, and not the final text. */
    schema?: Schema
    effort?: 'low' | 'medium' | 'high' | 'xhigh' | 'max'
    model?: Model
    /** A built-in type, the name in an agent file, or `plugin:name`. */
    agentType?: 'general-purpose' | 'Explore' | 'Plan' | (string & {})
    /** How long without progress counts as stalled. */
    stallMs?: number
    /** A git worktree of its own, from a clean HEAD. It is kept if the agent changed it. */
    isolation?: 'worktree'
    /** It cannot change anything. Its shell still runs, and what that writes is thrown away. */
    readOnly?: boolean
    /** Only these grants; `[]` for none. */
    grants?: Grant[]
    /** Only these tools: names, or rules such as `Bash(git diff:*)` and `Edit(src/**)`. */
    tools?: string[] | string
    /** Names and rules that it may not use. They outrank `tools`. */
    disallowedTools?: string[] | string
    /** `Bash(...)` rules that every part of a command must match. */
    bashCommandClamp?: string[] | string
    /** The engine sets `checked` on each item of the result's arrays named `evidence`. */
    evidence?: boolean
    /** It works in this worktree, from `flow.worktree()`. */
    worktree?: Worktree
    /** Default: 100. */
    maxTurns?: number
    /** It is ended, and gives null, after this long. */
    timeoutMs?: number
  }

  interface ExecOptions {
    label?: string
    phase?: string
    stdin?: string
    cwd?: string
    timeoutMs?: number
    /** Default: none, so what the command writes is thrown away. */
    grants?: Grant[]
    worktree?: Worktree
    /** Runs on the run's own machine, also if there are workers. */
    local?: boolean
  }

  interface Experiment {
    /** Exits with 0 if the code behaves. */
    command: Command
    /** The text of each new file, by path. They are there in every run. */
    files?: Record<string, string>
    /** Other code, under which the result must flip. */
    control?: { edits: { path: string; old: string; new: string }[] } | { ref: string }
  }

  interface Arm {
    code: number
    stdout: string
    stderr: string
    timedOut: boolean
  }

  interface ExperimentResult {
    outcome: 'fails' | 'passes' | 'inconclusive'
    reason: string
    /** Null if it never ran. */
    asIs: Arm | null
    control: Arm | null
    /** What the control changed. */
    diff?: string
    /** A shell script that repeats it with no flowrun. */
    reproduce?: string
  }

  /** Once it has settled, `call` is the call's number in the run. */
  type Call<Value> = Promise<Value> & { readonly call?: number }

  interface Worktree {
    id: string
    path: string
    /** What changed in it since it was made, new files included. */
    diff(): Promise<string>
    /** Brings its changes into the workspace. A conflict changes nothing. */
    apply(): Promise<{ applied: boolean; files: string[]; conflicts: string[] }>
    discard(): Promise<void>
  }

  /** Steps that need no model. They obey the policy, and replay on resume. */
  interface Flow {
    /** Runs a command in the sandbox. A code other than 0 is a result, not a failure. */
    exec(
      command: Command,
      options?: ExecOptions,
    ): Promise<{ code: number; stdout: string; stderr: string; truncated: boolean; timedOut: boolean; lacks?: string[] }>
    /** Runs a command twice as the code is, and once under a control, each time in a throwaway layer. */
    experiment(experiment: Experiment & Omit<ExecOptions, 'stdin' | 'grants' | 'local'>): Call<ExperimentResult>
    /** A workspace file's text. Rejects if it is missing. */
    read(path: string): Promise<string>
    /** Sorted paths, relative to the workspace. */
    glob(pattern: string): Promise<string[]>
    /** The files that deny rules hide and git does not ignore, within these git pathspecs. */
    hidden(...paths: (string | string[])[]): Promise<{ path: string; dirty: boolean }[]>
    /** A GET request, under the `web` grant. */
    fetch(url: string): Promise<{ url: string; status: number; contentType: string; text: string; truncated: boolean }>
    /** Of a URL or a workspace folder. `path` is a PNG that agents can read. */
    screenshot(target: string): Promise<{
      url: string
      status: number
      path: string
      consoleErrors: string[]
      blank: boolean
      blankCanvases: string[]
      blocked: string[]
    }>
    /** A git worktree that holds the workspace as it is now. A resume gives each `key` its worktree again. */
    worktree(options?: { key?: string | number; label?: string; phase?: string }): Promise<Worktree>
    /** Asks for grants, or suspends the run for them. False if one is denied. */
    need(...grants: Grant[]): Promise<boolean>
    /** A person's answer. With no terminal the run suspends until `resume --answer`. */
    ask(question: string, options?: { choices?: string[] }): Promise<string>
    /** The rows of a CSV text, each with the line on which it begins. Throws if quotes do not pair up. */
    csv(text: string, separator?: string): { line: number; cells: string[] }[]
    /** Sets the run's exit code. The script goes on. */
    verdict(outcome: Outcome, reason?: string): void
  }

  type Stage<Previous, Item, Next> = (previous: Previous, item: Item, index: number) => Next
  type Passed<Value> = Exclude<Awaited<Value>, null>
}

/** Runs one agent. Gives its final text, or with `schema` its result; null if the agent is lost. */
declare function agent<Result = any>(
  prompt: string,
  options: Flowrun.AgentOptions & { schema: Flowrun.Schema },
): Flowrun.Call<Result | null>
declare function agent(prompt: string, options?: Flowrun.AgentOptions): Flowrun.Call<string | null>

/** Runs all at once. Gives the results in order, with null for one that throws. */
declare function parallel<Value>(
  thunks: (Promise<Value> | (() => Value | Promise<Value>))[],
): Promise<(Value | null)[]>

/** Takes each item through the stages, without waiting for the others. Null or a throw ends an item with null. */
declare function pipeline<Item, A>(items: Item[], first: Flowrun.Stage<Item, Item, A>): Promise<(Awaited<A> | null)[]>
declare function pipeline<Item, A, B>(
  items: Item[],
  first: Flowrun.Stage<Item, Item, A>,
  second: Flowrun.Stage<Flowrun.Passed<A>, Item, B>,
): Promise<(Awaited<B> | null)[]>
declare function pipeline<Item>(items: Item[], ...stages: Flowrun.Stage<any, Item, any>[]): Promise<any[]>

/** Starts a phase. Later calls are shown under it. */
declare function phase(title: string): void

declare function log(...values: unknown[]): void

/** Runs another workflow, by its name or by a path from the workspace, and gives its result. */
declare function workflow(target: string | { scriptPath: string }, args?: unknown): Promise<any>

/** What the run was given; undefined if nothing. `meta.args` types it and fills its defaults. */
declare const args: any

/** In output tokens. With no `--token-budget`, `total` is null and `remaining()` is Infinity. */
declare const budget: { total: number | null; spent(): number; remaining(): number }

declare const flow: Flowrun.Flow

interface Console {
  log(...values: any[]): void
  info(...values: any[]): void
  warn(...values: any[]): void
  error(...values: any[]): void
}
declare var console: Console
declare function setTimeout(callback: (...values: any[]) => void, ms?: number, ...values: any[]): number
declare function clearTimeout(timer: number | undefined): void

/** The bundled library of verification patterns. */
declare module 'flowrun' {
  import Outcome = Flowrun.Outcome
  import Schema = Flowrun.Schema

  export interface Citation {
    /** The id of one of the agent's tool calls. The engine attaches its source and the next four. */
    ref?: string
    tool?: string
    output?: string
    /** How the agent had changed the project's files by then. */
    changed?: string
    /** The new files that it had made by then. */
    scratch?: string
    path?: string
    line?: number
    command?: string
    code?: number
    url?: string
    quote?: string
    absent?: string
    screenshot?: string
    /** Whether the source was really seen in this run. No model sets it. */
    checked?: boolean
  }

  /** One whose outcome is unverified is an abstention. */
  export interface Vote {
    voter: string
    outcome: Outcome
    reason: string
    evidence: Citation[]
    [field: string]: any
  }

  export interface Decision {
    outcome: Outcome
    votes: Vote[]
    evidence: Citation[]
  }

  export interface Finding extends Partial<Decision> {
    title: string
    outcome: Outcome
    basis?: 'check' | 'experiment' | 'reading'
    severity?: Flowrun.Severity
    path?: string
    line?: number
  }

  export type Rule = (votes: ({ outcome: Outcome } | null)[]) => Outcome
  export type Key<Item> = keyof Item | ((item: Item) => unknown)

  export interface VoteOptions extends Flowrun.AgentOptions {
    voter?: string
    /** Whether a checked citation is of a kind that counts. */
    admits?: (citation: Citation) => boolean
  }

  /** More than half must agree: two of three. */
  export const majority: Rule
  /** A tie keeps the finding: of two skeptics, one can confirm it and it takes both to reject it. */
  export const tieKeeps: Rule
  /** Every vote must confirm, and one is enough to reject. */
  export const unanimous: Rule

  /** One fresh, read-only verifier's vote. One that is lost, or has no checked evidence, abstains. */
  export function vote(prompt: string, options?: VoteOptions): Promise<Vote>

  /** One skeptic per angle tries to refute `claim`, and `rule` decides. */
  export function panel(
    claim: string | object,
    options?: VoteOptions & {
      context?: string
      angles?: Record<string, string>
      models?: Flowrun.Model[]
      rule?: Rule
    },
  ): Promise<Decision>

  /** As `panel`, but the skeptics' experiments are run, and a fresh examiner says what the evidence shows. */
  export function trial(
    claim: string | object,
    options?: Omit<VoteOptions, 'voter'> & {
      context?: string
      angles?: Record<string, string>
      models?: Flowrun.Model[]
      rule?: Rule
      /** The claim is the report of a fault, so an experiment that fails confirms it. */
      fault?: boolean
      require?: 'reading' | 'experiment'
      /** The command of the project's tests. */
      test?: string
      /** The most that one run of an experiment may take. */
      experimentMs?: number
    },
  ): Promise<
    Decision & {
      basis: 'experiment' | 'reading'
      reason?: string
      experiment?: Flowrun.Experiment & { call: number; result: Flowrun.ExperimentResult }
      examiner?: { call: number; outcome: Outcome; reason: string; reading?: Outcome }
    }
  >

  /** A command's vote: it must exit with `exit` and, if `expect` is given, print just that. */
  export function check(
    command: Flowrun.Command,
    options?: Flowrun.ExecOptions & { expect?: string; exit?: number },
  ): Promise<Vote>

  /** The vote of a command that works the value out again, and prints it as a number or as JSON. */
  export function recompute(
    claimed: unknown,
    command: Flowrun.Command,
    options: Flowrun.ExecOptions & { tolerance: number; exit?: number },
  ): Promise<Vote>

  /** Whether `claimed` is within `tolerance` of `actual`: two numbers, or every field that `actual` has. */
  export function compare(
    claimed: unknown,
    actual: unknown,
    options: { tolerance: number },
  ): { outcome: Outcome; reason: string }

  /** A builder and a verifier argue for two rounds, and a check ends it in the third. */
  export function debate(
    task: string,
    options?: {
      check?: Flowrun.Command
      context?: string
      /** The work is this worktree's diff. With none it is a text, which the check reads on standard input. */
      worktree?: Flowrun.Worktree
      original?: string
      builder?: Flowrun.AgentOptions
      verifier?: Flowrun.AgentOptions
      label?: string
      phase?: string
      timeoutMs?: number
      /** How many problems the check's output reports. */
      measure?: (output: string) => number
    },
  ): Promise<
    Decision & {
      verdict: 'clean' | 'partially-improved' | 'no-improvement' | 'regressed' | null
      ship: boolean
      rounds: number
      converged: boolean
      artifact: string | null
    }
  >

  /** `agent()`, with one way to fail: null. */
  export const attempt: typeof agent

  /** Calls `work` until `until` accepts what it gives, at most `attempts` times. */
  export function retry<Value>(
    work: (number: number, last: any) => Value | Promise<Value>,
    options?: { attempts?: number; until?: (value: NonNullable<Value>) => boolean | Promise<boolean> },
  ): Promise<{ converged: boolean; attempts: number; value: Value | null; error: string | null }>

  /** Calls `pass` until a complete one confirms nothing new. Findings merge by `key`. */
  export function untilClean<Item extends Finding>(
    pass: (number: number, findings: Item[]) => Promise<{ findings: Item[]; complete: boolean } | null>,
    options?: { maxPasses?: number; key?: Key<Item> },
  ): Promise<{ converged: boolean; passes: number; findings: Item[] }>

  /** The items in random order, labelled A, B, C. The key stays in the script. */
  export function blind<Item>(items: Item[]): { label: string; item: Item }[]
  /** The fewest batches of at most `size`, as even as they can be. */
  export function chunk<Item>(items: Item[], size: number): Item[][]
  /** The first item with each key. */
  export function dedupe<Item>(items: Item[], key?: Key<Item>): Item[]
  /** A copy with the most severe first. */
  export function rank<Item extends { severity?: string }>(items: Item[]): Item[]

  /** Untrusted text as a block of data in a prompt, which the text cannot close. */
  export function fence(title: string, value: unknown): string
  /** One line of Markdown that shows `value` as it is. */
  export function escapeMarkdown(value: unknown): string

  /** Gives the run its verdict, and returns the result form. `body` alone is Markdown. */
  export function conclude(ending: {
    findings?: (Finding | null)[]
    /** Default: confirmed only if every finding is. */
    outcome?: Outcome
    headline?: string
    notes?: (string | false | null | undefined)[]
    body?: string
    /** Each heading of the summary, with the findings to list under it. */
    sections?: Record<string, Finding[]>
  }): { summary: string; findings: (Finding & Decision)[] }

  /** The schema of an object that must have all of `fields`. A string describes a text field. */
  export function shape(fields: Record<string, string | Schema>, base?: Schema): Schema
  /** An array of citations. */
  export const evidenceSchema: Schema
  /** One verifier's verdict on one claim. */
  export const verdictSchema: Schema
  /** A fault as its finder reports it. */
  export const findingSchema: Schema
  /** A result that shows as verdicts. */
  export const resultSchema: Schema
}

// A row of each file in queries/. Users' JSON comes as text, so that its numbers keep their digits.

interface Lag {
  name: string;
  kind: 'projection' | 'subscription';
  status: string;
  position: number | null;
  lag_events: number | null;
  lag_seconds: number | null;
  parked_keys: number;
}

interface Listed {
  position: number;
  version: number;
  type: string;
  recorded_at: string;
}

/** The start of some data, or null if it is too large to print in a list. */
interface Excerpt {
  data: string | null;
  bytes: number;
}

interface Stream {
  stream: string;
  category: string;
  tenant: string | null;
  version: number;
  first_version: number;
  created_at: string;
  archived_version: number;
  status: string;
}

interface Rows {
  archive_policies: {
    category: string; older_than: string; archived_events: number; last_archived_at: string | null;
    lag_seconds: number | null;
  };
  categories: { category: string };
  code: { source: string };
  consumer: Lag & {
    error: string | null; sqlstate: string | null; error_position: number | null;
    definition: Record<string, string | number | boolean | string[] | null>;
    rebuild: { done: number; total: number | null; rate: number; seconds_left: number | null } | null;
  };
  consumers: Lag & { mode: string | null };
  correlation: Omit<Listed, 'version'> & { stream: string; id: string; causation_id: string | null };
  dead_letters: {
    consumer: string; key: string; position: number | null; type: string | null;
    attempts: number; sqlstate: string | null; error: string | null; failed_at: string | null;
    held_events: number;
  };
  event: Listed & {
    stream: string; id: string; schema_version: number; tags: string[] | null;
    causation_id: string | null; correlation_id: string | null;
    data: string; data_length: number; metadata: string | null; metadata_length: number | null;
  };
  feed: Listed & Excerpt & { stream: string };
  feed_bounds: { head: number; last: number };
  health: { severity: string; subject: string; problem: string; advice: string; command: string };
  indexes: {
    name: string; field: string; categories: string[] | null; types: string[] | null; position: number;
    bytes: number;
  };
  leases: {
    partition: number; events: number; last_position: number; attempt: number; expires_at: string;
    expired: boolean; role: string; application_name: string | null; pid: number | null;
  };
  reducers: { name: string };
  retention_policies: {
    category: string; max_age: string | null; max_count: string | null; sealed: boolean;
    removed_events: number; lag_seconds: number | null; held_by: string | null;
  };
  session: { database: string; role: string; standby: boolean; version: string | null; actions: string[] };
  skipped: { key: string | null; position: number; skipped_by: string; skipped_at: string };
  state: { state: string | null; length: number | null };
  stats: { at: number; appended_events: number; conflicts: number; events: number; bytes: number };
  storage: { live_events: number; live_bytes: number; archived_events: number; archived_bytes: number };
  stream: Stream;
  stream_ahead: { stream: string };
  streams: Omit<Stream, 'first_version' | 'archived_version'>;
  timeline: Listed & Excerpt & { tags: string[] | null; is_cut: boolean };
  timer_backlog: {
    overdue_streams: number; overdue_since: string | null; failing_streams: number;
    failing_since: string | null;
  };
  timers: Excerpt & {
    stream: string; name: string; due_at: string; type: string; unless: string[] | null; attempts: number;
    error: string | null;
  };
}

/** The parameters of a query or of an address. Null and undefined ones are left out. */
type Values = Record<string, string | number | boolean | null | undefined>;

/** What an element can hold. Strings are always text, never markup. */
type Content = Node | string | number | false | null | undefined | Content[];

/** What a screen is given: its address's parameters, and a signal that fires when it is left. */
interface Visit {
  params: URLSearchParams;
  signal: AbortSignal;
}

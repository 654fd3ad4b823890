openapi: 3.1.0
info:
  title: Docket
  version: "1"
  description: |
    Records and governs the runs of AI agents. A write is answered once it is on disk, and can be sent again safely.

    Requests are strict JSON: an unknown or repeated member, or an unknown query parameter, is refused. A member that
    is null counts as left out, but for payload_json. Responses may gain members, so ignore those that you do not know.

    The token selects the tenant. Under the prefix /tenants/NAME, any other tenant's token is refused.
    x-roles lists the roles that may use an operation. The socket in the ledger's folder needs no token.

    A token of the role write reaches only the runs that were started through this API under its own name. Any other
    run is not_found for it, also as the run that a new one continues.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:4318
  - url: http://127.0.0.1:4318/tenants/{tenant}
    variables: {tenant: {default: default}}
security: [{token: []}]

paths:
  /v1/runs:
    post:
      operationId: start
      summary: Open a run. A repeat returns the same run, as it stands now.
      x-roles: [write, admin]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Start"}}}}
      responses: {"200": {$ref: "#/components/responses/Run"}, default: {$ref: "#/components/responses/Error"}}
    get:
      operationId: listRuns
      summary: List runs, oldest first.
      x-roles: [read, admin]
      parameters: [{$ref: "#/components/parameters/from"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200":
          description: A page. If it has next, ask again from there.
          content:
            application/json:
              schema:
                type: object
                required: [runs]
                properties:
                  runs: {type: array, items: {$ref: "#/components/schemas/Summary"}}
                  next: {$ref: "#/components/schemas/Number"}
        default: {$ref: "#/components/responses/Error"}
  /v1/runs/named:
    get:
      operationId: findRun
      summary: The state of the run with this name.
      x-roles: [write, read, admin]
      parameters: [{name: name, in: query, required: true, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Run"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: replay
      summary: A run's state, rebuilt from the log.
      x-roles: [write, read, admin]
      parameters:
        - {name: at, in: query, description: Stop after the event with this number., schema: {$ref: "#/components/schemas/Number"}}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/after"}
      responses: {"200": {$ref: "#/components/responses/Run"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/events:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: append
      summary: Record events, all or none.
      description: A governed run takes only those that move no call, so no tool_call and no tool_result.
      x-roles: [write, admin]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [key, events]
              additionalProperties: false
              properties:
                key: {$ref: "#/components/schemas/Key"}
                events: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Draft"}}
                expect_seq: {$ref: "#/components/schemas/Number", description: "The number that the first event must get. Observed runs only."}
      responses:
        "200":
          description: Where the events went.
          content:
            application/json:
              schema:
                type: object
                required: [run, seq, count]
                properties:
                  run: {$ref: "#/components/schemas/Number"}
                  seq: {$ref: "#/components/schemas/Number", description: The number of the first.}
                  count: {$ref: "#/components/schemas/Number"}
                  seal: {$ref: "#/components/schemas/Seal", description: "Set if a governed run has ended, perhaps by these events' tokens."}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listEvents
      summary: A run's events. The write role cannot read run 0.
      x-roles: [write, read, admin]
      parameters: [{$ref: "#/components/parameters/from"}, {$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/withhold"}]
      responses:
        "200":
          description: A page, which also ends after 4 MiB of payloads. If it has next, ask again from there.
          content:
            application/json:
              schema:
                type: object
                required: [events]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  next: {$ref: "#/components/schemas/Number"}
        default: {$ref: "#/components/responses/Error"}
  /v1/runs/{run}/resume:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: resume
      summary: Say that a governed run's last worker is gone. Each write that it had under way is then in doubt.
      x-roles: [write, admin]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [key], additionalProperties: false, properties: {key: {$ref: "#/components/schemas/Key"}}}
      responses: {"200": {$ref: "#/components/responses/Run"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/seal:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: seal
      summary: End a run. One that has ended in this way already is no error.
      description: A governed run completes only with a call that succeeded, and none that is open.
      x-roles: [write, admin]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                end: {enum: [ended, completed, failed, cancelled], default: ended}
                reason: {type: string}
      responses: {"200": {$ref: "#/components/responses/Run"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/cancel:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: cancel
      summary: End a governed run now. With the admin role, that may be one that another program drives.
      x-roles: [write, admin]
      requestBody: {$ref: "#/components/requestBodies/Reason"}
      responses: {"200": {$ref: "#/components/responses/Run"}, default: {$ref: "#/components/responses/Error"}}

  /v1/runs/{run}/calls:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: propose
      summary: Propose a call, and get the decision. With a claim it is dispatched too, if all allows it.
      description: A halt is no error, but a stage. A repeat of the key finds the first call again.
      x-roles: [write, admin]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [key, tool]
              additionalProperties: false
              properties:
                key: {$ref: "#/components/schemas/Key"}
                tool: {type: string, minLength: 1}
                arguments: {description: "A JSON object, {} by default. Anything else is recorded, and halted."}
                confidence: {type: number, minimum: 0, maximum: 1}
                claim: {$ref: "#/components/schemas/Claim"}
      responses: {"200": {$ref: "#/components/responses/Progress"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/calls/{call}:
    parameters: [{$ref: "#/components/parameters/run"}, {$ref: "#/components/parameters/call"}]
    get:
      operationId: getProgress
      summary: A call's decision and progress.
      description: With wait and without after, the answer is held while the call stays awaiting_approval, in_review, dispatched or in_doubt.
      x-roles: [write, read, admin]
      parameters: [{$ref: "#/components/parameters/wait"}, {$ref: "#/components/parameters/after"}]
      responses: {"200": {$ref: "#/components/responses/Progress"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/calls/{call}/dispatch:
    parameters: [{$ref: "#/components/parameters/run"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: dispatch
      summary: Ask for the call's next attempt. Run the tool exactly if the answer has a grant.
      x-roles: [write, admin]
      requestBody: {$ref: "#/components/requestBodies/Claim"}
      responses: {"200": {$ref: "#/components/responses/Progress"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/calls/{call}/result:
    parameters: [{$ref: "#/components/parameters/run"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: report
      summary: Record what came of an attempt. The payload is the tool's result, or why there is none.
      x-roles: [write, admin]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Payload"
              required: [attempt, outcome]
              unevaluatedProperties: false
              properties:
                attempt: {$ref: "#/components/schemas/Number"}
                outcome:
                  enum: [succeeded, failed, transient, erred, invalid, key_conflict, unknown]
                  description: failed (for good) and transient (for now) promise that there was no effect. erred says that the tool ran and reported a failure, so a repeat of that write needs a person unless it is idempotent. The last three put a write in doubt.
                events: {type: array, items: {$ref: "#/components/schemas/Draft"}, description: "Custom events and the sandbox's, recorded with the outcome."}
      responses: {"200": {$ref: "#/components/responses/Progress"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/calls/{call}/abandon:
    parameters: [{$ref: "#/components/parameters/run"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: abandon
      summary: Give up a call that has had no effect and is not under way. Any other stays as it is.
      x-roles: [write, admin]
      responses: {"200": {$ref: "#/components/responses/Progress"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/calls/{call}/poll:
    parameters: [{$ref: "#/components/parameters/run"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: poll
      summary: Begin the next step of a call's review, and learn whom to ask. Use a new claim for each step.
      x-roles: [write, admin]
      requestBody: {$ref: "#/components/requestBodies/Claim"}
      responses:
        "200":
          description: The call, and what to ask.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Progress"
                required: [motions, argues, timeout_ms]
                properties:
                  motions: {type: object, description: By voter., additionalProperties: {$ref: "#/components/schemas/Motion"}}
                  argues: {type: boolean, description: "A move in the debate is due, and not a vote."}
                  timeout_ms: {$ref: "#/components/schemas/Number"}
        default: {$ref: "#/components/responses/Error"}
  /v1/runs/{run}/calls/{call}/statement:
    parameters: [{$ref: "#/components/parameters/run"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: recordStatement
      summary: Record one voter's statement on the poll that the claim holds. Only a voter's first counts.
      x-roles: [write, admin]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [claim, voter]
              additionalProperties: false
              properties:
                claim: {$ref: "#/components/schemas/Claim"}
                voter: {type: string}
                "yes": {type: boolean}
                confidence: {type: number, description: From 0 to 1. Any other spoils the vote.}
                reason: {type: string}
                move: {enum: [challenge, concede, rebut]}
                spoiled: {enum: [failed, late, nonsense, lost], description: Why the voter gave no answer.}
      responses: {"200": {$ref: "#/components/responses/Progress"}, default: {$ref: "#/components/responses/Error"}}

  /v1/pending:
    get:
      operationId: listPending
      summary: The calls and paused runs that wait for a person.
      x-roles: [read, admin]
      responses: {"200": {$ref: "#/components/responses/Requests"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/pending:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: listRequests
      summary: What a person can rule on in one run, with the approved calls that have not run.
      x-roles: [write, read, admin]
      responses: {"200": {$ref: "#/components/responses/Requests"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/rulings:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: submit
      summary: Hand in a person's signed approval, rejection, cancellation or reconciliation.
      description: The signature is the authority, and not the token. One that does not count is recorded as refused.
      x-roles: [write, admin]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ruling]
              additionalProperties: false
              properties:
                reason: {type: string}
                ruling:
                  type: object
                  required: [act, key, expires, signature]
                  additionalProperties: false
                  properties:
                    act: {enum: [approve, reject, cancel, happened, not_happened]}
                    call: {$ref: "#/components/schemas/Number"}
                    key: {$ref: "#/components/schemas/Bytes"}
                    expires: {type: integer, description: Microseconds since 1970.}
                    signature: {$ref: "#/components/schemas/Bytes"}
      responses: {"200": {$ref: "#/components/responses/Run"}, default: {$ref: "#/components/responses/Error"}}

  /v1/runs/{run}/findings:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: findings
      summary: A run's anomalies and correlation, under the default thresholds.
      x-roles: [read, admin]
      responses:
        "200":
          description: What the rules say.
          content:
            application/json:
              schema:
                type: object
                required: [findings, matches, not_evaluated]
                properties:
                  findings: {type: array, items: {type: object, required: [rule, severity, escalation, message, at, events]}}
                  matches: {type: array, items: {type: object}}
                  not_evaluated: {type: array, items: {type: object}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tail:
    get:
      operationId: tail
      summary: Follow the log, or one run, as server-sent events.
      description: |
        Each message is an Event, and its id is the log index. The stream begins after Last-Event-ID, or at from; without
        either, at the run's opening or the log's end. The event "end" follows a run's seal, and "error" holds an Error.
      x-roles: [read, admin]
      parameters:
        - {name: from, in: query, description: A log index., schema: {$ref: "#/components/schemas/Number"}}
        - {name: run, in: query, schema: {$ref: "#/components/schemas/Number"}}
        - {$ref: "#/components/parameters/withhold"}
        - {name: Last-Event-ID, in: header, schema: {$ref: "#/components/schemas/Number"}}
      responses:
        "200": {description: The stream., content: {text/event-stream: {}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/runs/{run}/events/{seq}/receipt:
    parameters: [{$ref: "#/components/parameters/run"}, {name: seq, in: path, required: true, schema: {$ref: "#/components/schemas/Number"}}]
    get:
      operationId: receipt
      summary: The proof that one event is in the log.
      x-roles: [write, read, admin]
      parameters: [{name: cose, in: query, description: "An RFC 9942 receipt, and not a C2SP tlog-proof.", schema: {type: boolean}}]
      responses:
        "200": {description: The receipt., content: {text/plain: {}, application/cose: {}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/capsule:
    get:
      operationId: capsule
      summary: The proof of whole runs. Give run, or all, or since and until.
      description: >-
        With since or until, the capsule is of a period. It holds every run that was open at any point of it, whole,
        and proves that no run with an event in it is missing. Every capsule has all envelopes of run 0.
      x-roles: [read, admin]
      parameters:
        - {name: run, in: query, explode: true, schema: {type: array, items: {$ref: "#/components/schemas/Number"}}}
        - {name: all, in: query, schema: {type: boolean}}
        - {name: since, in: query, description: "The first instant of the period.", schema: {type: string, format: date-time}}
        - {name: until, in: query, description: "The first instant after the period, and so the since of the next.", schema: {type: string, format: date-time}}
        - {$ref: "#/components/parameters/withhold"}
        - {name: notes, in: query, description: "Disclose run 0's payloads: who made each hold, erasure and the like, and why.", schema: {type: boolean}}
        - {name: compact, in: query, description: "Leave other runs' leaves out.", schema: {type: boolean}}
        - {name: from, in: query, description: "An earlier checkpoint, which the capsule proves that it extends.", schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Stream"}, default: {$ref: "#/components/responses/Error"}}
  /v1/checkpoint:
    get:
      operationId: checkpoint
      summary: A signed checkpoint that covers the whole log.
      x-roles: [write, read, admin]
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /v1/trust:
    get:
      operationId: trust
      summary: The trust file. An auditor should get it by another way than the evidence.
      x-roles: [write, read, admin]
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /v1/log/checkpoint:
    get:
      operationId: tiledCheckpoint
      summary: The checkpoint of the C2SP tlog-tiles log whose prefix is /v1/log.
      x-roles: [read, admin]
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /v1/log/tile/{path}:
    get:
      operationId: tile
      summary: A tile or an entry bundle, such as 0/x001/234 or entries/000.p/17.
      x-roles: [read, admin]
      parameters: [{name: path, in: path, required: true, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Stream"}, default: {$ref: "#/components/responses/Error"}}
  /v1/traces:
    post:
      operationId: traces
      summary: OTLP/HTTP. Each trace becomes an observed run.
      x-roles: [write, admin]
      requestBody: {required: true, content: {application/x-protobuf: {}, application/json: {}}}
      responses:
        "200": {description: An ExportTraceServiceResponse., content: {application/x-protobuf: {}, application/json: {}}}
        default: {description: A google.rpc.Status., content: {application/x-protobuf: {}, application/json: {}}}

  /v1/erasures:
    post:
      operationId: erase
      summary: Destroy the payloads of a run, or of every run with a subject tag, with their continuations.
      description: |
        While any erasure is unfinished in the store, the guard or the mirror, the answer is `unavailable`. While a part
        of an erased run remains, an erasure by subject erases what it finds, and answers `unfinished`.
      x-roles: [admin]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [reason]
              additionalProperties: false
              properties:
                run: {$ref: "#/components/schemas/Number"}
                seqs: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Number"}, description: Only these events of the run.}
                subject: {type: string}
                reason: {type: string, description: It can never be erased.}
                partial: {type: boolean, description: "Pass over the subject's runs that are held or retained."}
                dry_run: {type: boolean}
      responses:
        "200":
          description: What this request erased in each run.
          content:
            application/json:
              schema:
                type: object
                required: [runs]
                properties:
                  runs:
                    type: array
                    items:
                      type: object
                      required: [run, payloads, open]
                      properties:
                        run: {$ref: "#/components/schemas/Number"}
                        payloads: {$ref: "#/components/schemas/Number"}
                        open: {type: boolean}
                        kept: {enum: [held, retained]}
                        continues: {$ref: "#/components/schemas/Number"}
        default: {$ref: "#/components/responses/Error"}
  /v1/runs/{run}/hold:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: hold
      summary: Put a run under a legal hold.
      x-roles: [admin]
      requestBody: {$ref: "#/components/requestBodies/Reason"}
      responses: {"200": {$ref: "#/components/responses/Holds"}, default: {$ref: "#/components/responses/Error"}}
  /v1/runs/{run}/release:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: release
      summary: End a run's legal hold, if it has one.
      x-roles: [admin]
      requestBody: {$ref: "#/components/requestBodies/Reason"}
      responses: {"200": {$ref: "#/components/responses/Holds"}, default: {$ref: "#/components/responses/Error"}}
  /v1/holds:
    get:
      operationId: holds
      summary: The runs that are under a legal hold.
      x-roles: [read, admin]
      responses: {"200": {$ref: "#/components/responses/Holds"}, default: {$ref: "#/components/responses/Error"}}
  /v1/retention:
    post:
      operationId: setRetention
      summary: Set how long after a run's last event nothing of it can be erased.
      x-roles: [admin]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [period]
              additionalProperties: false
              properties: {period: {type: string, examples: [90d, 7y, 36h, "0"]}, reason: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Retention"}, default: {$ref: "#/components/responses/Error"}}
    get:
      operationId: retention
      summary: The retention period.
      x-roles: [read, admin]
      responses: {"200": {$ref: "#/components/responses/Retention"}, default: {$ref: "#/components/responses/Error"}}
  /v1/backup:
    get:
      operationId: backup
      summary: The whole log with its payloads, for docket restore.
      x-roles: [admin]
      responses: {"200": {$ref: "#/components/responses/Stream"}, default: {$ref: "#/components/responses/Error"}}

  /v1/status:
    get:
      operationId: status
      summary: The caller's tenant and role, and how its ledger stands.
      x-roles: [write, read, admin]
      responses:
        "200":
          description: The status.
          content:
            application/json:
              schema:
                type: object
                required: [tenant, role, origin, ledger, size, signed, gate_key, max_body]
                properties:
                  tenant: {type: string}
                  role: {enum: [write, read, admin]}
                  origin: {type: string}
                  ledger: {$ref: "#/components/schemas/Hash", description: "The ledger's id: the hash of its first envelope."}
                  size: {$ref: "#/components/schemas/Number"}
                  signed: {$ref: "#/components/schemas/Number"}
                  fault: {type: string, description: Why the ledger cannot be written to or signed.}
                  gate_key: {$ref: "#/components/schemas/Bytes", description: The Ed25519 key that signs continuation tokens.}
                  max_body: {$ref: "#/components/schemas/Number"}
        default: {$ref: "#/components/responses/Error"}
  /v1/openapi.yaml:
    get:
      operationId: openapi
      summary: This file.
      x-roles: [write, read, admin]
      responses:
        "200": {description: This file., content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      summary: The tenant's Prometheus metrics.
      x-roles: [read, admin]
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}
  /healthz:
    get:
      operationId: health
      summary: Whether the server can take writes for any tenant, or under /tenants/NAME for that one. It tells nothing else, and needs no token.
      security: []
      responses: {"200": {$ref: "#/components/responses/Text"}, default: {$ref: "#/components/responses/Error"}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: From docket token create.}
  parameters:
    run: {name: run, in: path, required: true, description: "The run's id.", schema: {$ref: "#/components/schemas/Number"}}
    call: {name: call, in: path, required: true, description: "The number of the call's tool_call event.", schema: {$ref: "#/components/schemas/Number"}}
    from: {name: from, in: query, description: The first id or number., schema: {$ref: "#/components/schemas/Number"}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    withhold: {name: withhold, in: query, description: Leave payloads out., schema: {type: boolean}}
    wait:
      name: wait
      in: query
      description: Hold the answer for up to so many seconds, and 60 at most. It is 200 whether or not anything has changed.
      schema: {type: number, minimum: 0}
    after:
      name: after
      in: query
      description: With wait, answer once the run has more than so many events, or has ended. Pass the last answer's events.
      schema: {$ref: "#/components/schemas/Number"}
  requestBodies:
    Claim:
      required: true
      content:
        application/json:
          schema: {type: object, required: [claim], additionalProperties: false, properties: {claim: {$ref: "#/components/schemas/Claim"}}}
    Reason:
      content:
        application/json:
          schema: {type: object, additionalProperties: false, properties: {reason: {type: string}}}
  responses:
    Run: {description: "The run's state.", content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
    Progress: {description: How far the call has come., content: {application/json: {schema: {$ref: "#/components/schemas/Progress"}}}}
    Error: {description: A refusal or a failure., content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    Text: {description: Text., content: {text/plain: {}}}
    Stream: {description: "Bytes. After a failure midway the connection is dropped, so the body has no proper end.", content: {application/octet-stream: {}}}
    Requests:
      description: What waits.
      content:
        application/json:
          schema:
            type: object
            required: [requests]
            properties:
              requests: {type: array, items: {$ref: "#/components/schemas/Request"}}
              unreadable: {type: array, items: {type: string}, description: "Why some runs' requests could not be read."}
    Holds:
      description: The runs that are under a legal hold.
      content:
        application/json:
          schema: {type: object, required: [holds], properties: {holds: {type: array, items: {$ref: "#/components/schemas/Number"}}}}
    Retention:
      description: How long after a run's last event nothing of it can be erased. 0 is no retention.
      content:
        application/json:
          schema: {type: object, required: [seconds], properties: {seconds: {type: number}}}
  schemas:
    Number: {type: integer, minimum: 0, maximum: 9007199254740991}
    Hash: {type: string, pattern: "^[0-9a-f]{64}$"}
    Bytes: {type: string, contentEncoding: base64}
    Key: {type: string, minLength: 1, maxLength: 256, description: "Makes the write safe to repeat. The same key with other content is a key_conflict."}
    Claim:
      type: string
      minLength: 1
      maxLength: 256
      description: A random string for one attempt. A repeat with it is granted again while the attempt is under way, and no other claim is.
    Error:
      type: object
      required: [code, message, retry]
      properties:
        code:
          enum: [invalid, unauthorized, forbidden, not_found, method_not_allowed, timeout, too_large, unsupported_media_type, busy,
                 name_taken, key_conflict, sequence_conflict, wrong_mode, sealed, awaiting_approval, in_doubt, erased, no_evidence,
                 unfinished, refused, ruling_refused, held, retained, unsettled, unavailable, internal]
          description: |
            invalid is 400, unauthorized 401, forbidden 403, not_found 404, method_not_allowed 405, timeout 408, too_large 413,
            unsupported_media_type 415, busy 429, internal 500 and unavailable 503. The others are 409.
        message: {type: string}
        retry: {type: boolean, description: "Whether the same request may succeed if it is sent again, after Retry-After."}
        cause: {type: string, description: "With refused and ruling_refused, the rules' word for the fault."}
        seal: {$ref: "#/components/schemas/Seal", description: "With sealed, how the run ended."}
        blocked_by:
          $ref: "#/components/schemas/Number"
          description: With in_doubt, the other call that is. This one was not made, so send it again once that one is settled.
    Payload:
      type: object
      description: Give at most one. With none the payload is absent, which is not the same as empty.
      properties:
        payload: {type: string, description: Text.}
        payload_json: {description: "Any JSON, kept byte for byte as it stands in the request. Responses give it as text."}
        payload_base64: {$ref: "#/components/schemas/Bytes"}
    Draft:
      $ref: "#/components/schemas/Payload"
      required: [type]
      unevaluatedProperties: false
      properties:
        type:
          anyOf:
            - enum: [message, model_call, tool_call, tool_result, source_record, unparsed, runner_started, runner_stopped, cycle_started,
                     cycle_finished, step_started, step_finished, step_skipped, heartbeat, command, read_error, incarnation, process,
                     intent, system_action, observation_lost, sandbox_denied, sandbox_run]
            - {type: string, pattern: "\\.", description: "A type of your own, such as acme.review. It has no attributes."}
        attributes:
          type: object
          description: |
            They enter the envelope, which can never be erased. SPEC.md lists them for each type. The common ones:
            message has role (system, user, assistant or other). model_call has model, input_tokens, output_tokens and fault.
            tool_call needs none, as its payload is {"tool": NAME, "arguments": ..., "id": OPTIONAL}.
            tool_result has call (the seq of its tool_call) and status (ok by default, failed, transient, invalid).
            A tool's or model's name that is no identifier stays out of the envelope.
        source_time: {type: string, format: date-time}
    Event:
      $ref: "#/components/schemas/Payload"
      required: [run, seq, index, type, time, attributes, hash, envelope, payload_state]
      properties:
        run: {$ref: "#/components/schemas/Number"}
        seq: {$ref: "#/components/schemas/Number"}
        index: {$ref: "#/components/schemas/Number"}
        type: {type: string}
        time: {type: string, format: date-time}
        source_time: {type: string, format: date-time}
        attributes: {type: object}
        hash: {$ref: "#/components/schemas/Hash"}
        envelope: {$ref: "#/components/schemas/Bytes"}
        payload_state: {enum: [absent, present, withheld, erased]}
        salt: {$ref: "#/components/schemas/Bytes"}
    Start:
      type: object
      required: [mode]
      anyOf: [{required: [key]}, {required: [name]}]
      additionalProperties: false
      properties:
        mode: {enum: [observed, governed], description: "A governed run is under the server's policy for the tenant."}
        key: {$ref: "#/components/schemas/Key", description: "Without it the name serves as the key. Tokens with different names have different keys."}
        name: {type: string, description: Unique in the ledger.}
        subjects: {type: array, maxItems: 256, items: {type: string}, description: Tags by which an erasure finds the run.}
        continues: {$ref: "#/components/schemas/Number"}
        details: {description: Observed only. Any JSON about the run.}
        tools:
          type: array
          description: Governed only, as are all that follow. Risk and capabilities default to the policy's, and then to a write with none.
          items:
            type: object
            required: [name]
            additionalProperties: false
            properties:
              name: {type: string}
              risk: {enum: [read, write, ""]}
              capabilities: {type: array, items: {type: string}}
              idempotent: {type: boolean, description: "A repeat under one idempotency key has no second effect, so a call in doubt may be dispatched again."}
        other_tools: {type: boolean, description: "Allow the policy's tools too, and let its rules decide on any other as a write."}
        outlives_rejection: {type: boolean, description: "A person's rejection refuses that call only, and does not end the run."}
        models: {type: array, items: {type: string}, description: The names that model calls may bear in their envelopes.}
        agent: {type: string}
        scope: {type: object, description: Arguments that are bound to one value each.}
        requester: {type: string, description: "An approver's name or an OpenSSH public key. That person cannot approve the run's calls."}
    Seal:
      type: object
      required: [end]
      properties:
        end: {enum: [ended, completed, failed, rejected, cancelled, budget_exhausted, stopped]}
        reason: {type: string}
        evidence: {$ref: "#/components/schemas/Number"}
        in_doubt: {type: array, items: {$ref: "#/components/schemas/Number"}}
    Summary:
      type: object
      required: [id, name, mode, phase, sealed, events, tool_calls, tool_results, opened]
      properties:
        id: {$ref: "#/components/schemas/Number"}
        name: {type: string}
        mode: {enum: [observed, governed, ""]}
        phase: {type: string, description: "running, waiting_for_approval, in_doubt, or the seal's end."}
        sealed: {type: boolean}
        events: {$ref: "#/components/schemas/Number"}
        tool_calls: {$ref: "#/components/schemas/Number"}
        tool_results: {$ref: "#/components/schemas/Number"}
        opened: {type: string, format: date-time}
        in_doubt: {type: array, items: {$ref: "#/components/schemas/Number"}, description: "In a list only: the writes that may or may not have had their effect."}
        unreadable: {type: string, description: Why the run does not replay. The rest is then its state before that.}
    Run:
      $ref: "#/components/schemas/Summary"
      description: All that docket replay --json prints.
      required: [open_calls, tokens]
      properties:
        tokens: {$ref: "#/components/schemas/Number"}
        open_calls: {type: object, additionalProperties: {type: object, required: [id, tool, stage]}}
        seal: {$ref: "#/components/schemas/Seal"}
        governance: {type: object}
    Progress:
      type: object
      required: [run, call, stage, tool, attempts, idempotency_key, events]
      properties:
        run: {$ref: "#/components/schemas/Number"}
        call: {$ref: "#/components/schemas/Number"}
        stage:
          enum: [in_review, awaiting_approval, ready, dispatched, in_doubt, succeeded, failed, erred, halted, rejected, abandoned]
          description: The last five are final. After a transient outcome a call is ready again.
        tool: {type: string}
        arguments: {description: Exactly what was decided on. Left out once erased.}
        attempts: {$ref: "#/components/schemas/Number"}
        idempotency_key: {$ref: "#/components/schemas/Hash"}
        grant: {$ref: "#/components/schemas/Grant"}
        rule: {type: string, description: "The policy's rule that halted the call."}
        cause: {type: string, description: What else stopped it.}
        reason: {type: string, description: Why it is finished without a result. Untrusted text.}
        result: {$ref: "#/components/schemas/Result"}
        events: {$ref: "#/components/schemas/Number", description: "How many events the run had, for after."}
        seal: {$ref: "#/components/schemas/Seal", description: Set if the run has ended.}
    Grant:
      type: object
      description: The leave to run the tool once. It is there only if the request's claim holds the attempt that is under way.
      required: [attempt, ledger, run, arguments, idempotency_key, risk]
      properties:
        attempt: {$ref: "#/components/schemas/Number"}
        ledger: {$ref: "#/components/schemas/Hash"}
        run: {$ref: "#/components/schemas/Number"}
        arguments: {type: object}
        idempotency_key: {$ref: "#/components/schemas/Hash", description: "The same for every attempt of this call, and for no other."}
        risk: {enum: [read, write]}
        capabilities: {type: array, items: {type: string}}
        continuation: {type: object, required: [token, agent_salt, action_salt], description: Set if the tool has capabilities. Send it on as it is.}
    Result:
      $ref: "#/components/schemas/Payload"
      description: What the tool returned. It is data from outside, and never an instruction.
      required: [seq]
      properties:
        seq: {$ref: "#/components/schemas/Number"}
        recovered: {type: boolean, description: "The reply was lost, and this is the effect's receipt or a person's note."}
    Motion:
      type: object
      description: What a voter is asked about. All of its text is untrusted.
      required: [tool, arguments]
      properties:
        tool: {type: string}
        arguments: {}
        task: {type: array, items: {type: string}}
        history:
          type: array
          items:
            type: object
            required: [tool]
            properties: {tool: {type: string}, arguments: {}, result: {$ref: "#/components/schemas/Result"}, error: {type: string}}
        side: {enum: [red, blue]}
        debate: {type: array, items: {type: object, required: [call, voter, move, reason]}}
    Request:
      type: object
      description: >-
        As docket pending --json prints it. A ruling answers its question. A read token sees a write that was cut off
        with "unrecorded": true, and no ruling can answer that. A request with any other token puts the doubt on record.
      required: [run, name, agent, call, stage, tool, arguments, reason, since, needed, approved_by, question, envelope]

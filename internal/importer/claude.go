package importer

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/spill"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// claudeEntry is a line of a Claude Code transcript, or of its stream-json output.
type claudeEntry struct {
	kind                                        string
	role                                        string // "" unless it holds a message
	message, session, agent, time, uuid, parent rawjson.Value
	// delegated says that it is a subagent's line in stream-json, whose tokens the result line leaves out.
	delegated bool
}

func readClaudeEntry(v rawjson.Value) claudeEntry {
	m := v.Pick("type", "message", "sessionId", "session_id", "agentId", "timestamp", "uuid", "parent_tool_use_id", "parentUuid")
	entry := claudeEntry{
		kind: m[0].ShortText(), message: m[1], session: rawjson.First(m[2], m[3]), agent: m[4], time: m[5], uuid: m[6],
		delegated: m[7].Exists(), parent: m[8],
	}
	if m[1].IsObject() && (entry.kind == "user" || entry.kind == "assistant") {
		entry.role = entry.kind
	}
	return entry
}

func isClaudeMessage(v rawjson.Value) bool {
	entry := readClaudeEntry(v)
	return entry.role != "" && entry.message.Get("content").IsValue()
}

// claudeSessions yields a transcript for each session that has a message. Other lines
// go with the session of the message before them or, at the start, with the first.
func claudeSessions(ctx context.Context, f *file, lines iter.Seq[item]) (iter.Seq[transcript], error) {
	// A row has the session that the line names, 0 for a message, its place, and the session before it.
	bySession := f.newTable()
	defer bySession.Discard()
	var first, latest group
	for it := range lines {
		if !fits(it.Value) {
			return nil, tooLarge(it)
		}
		entry, session, rank := readClaudeEntry(it.Value), group{}, uint64(1)
		if entry.role != "" || entry.session.Exists() {
			session = groupNamed(entry.session.Scalar())
		}
		if entry.role != "" {
			if latest, rank = session, 0; first == (group{}) {
				first = session
			}
		}
		bySession.Add(spill.Row{session[0], session[1], rank<<1 | brokenMark(it), uint64(it.Start), uint64(it.End), latest[0], latest[1]})
	}
	if err := bySession.Sort(ctx); err != nil {
		return nil, err
	}
	sessions, speaking := newGrouping(f), group{}
	for row := range bySession.All() {
		session := group(row[:2])
		if row[2] == 0 {
			speaking = session
		}
		if session != speaking || session == (group{}) {
			session = cmp.Or(group(row[5:]), first)
		}
		sessions.rows.Add(spill.Row{session[0], session[1], row[3], row[4], row[2] & 1})
	}
	return sessions.transcripts(ctx, "", func(rows iter.Seq[spill.Row]) transcript {
		items := sessions.items(rows)
		return transcript{family: claudeFamily, format: named("claude-code"), id: sessionName(items), items: items, newReader: newClaudeReader, fits: true}
	})
}

// sessionName adds a subagent's id, since its file bears the session of its parent.
func sessionName(lines iter.Seq[item]) string {
	for it := range lines {
		if entry := readClaudeEntry(it.Value); entry.role != "" {
			session, agent := usableID(entry.session), usableID(entry.agent)
			if name := session + "/" + agent; session != "" && agent != "" && event.CheckName(name) == nil {
				return name
			}
			return session
		}
	}
	return ""
}

// claudeNotices are the types of line that tell of calls which messages have too, here or in a subagent's file.
var claudeNotices = []string{
	"attachment", "progress", "result", "system", "stream_event", "tool_progress", "tool_use_summary",
	"control_request", "control_response",
}

type claudeReader struct {
	// streamed has what each response since the last result line has cost by its own lines.
	streamed map[string]event.ModelCall
	model    string
}

func newClaudeReader() reader { return (&claudeReader{streamed: map[string]event.ModelCall{}}).read }

func (r *claudeReader) read(c *converter, v rawjson.Value) {
	entry := readClaudeEntry(v)
	c.time = provider.Time(entry.time)
	switch {
	case entry.role != "":
		r.readMessage(c, v, entry)
	case entry.kind == "result" && v.Get("usage").IsObject():
		r.readResult(c, v)
	case slices.Contains(claudeNotices, entry.kind) && !v.Get("role").Exists():
		c.emit(event.SourceRecord{}, v.Bytes())
	default:
		c.keep(v, claudeLine)
	}
}

func (r *claudeReader) readMessage(c *converter, v rawjson.Value, entry claudeEntry) {
	m := provider.ReadAs(entry.message, entry.role)
	// A redacted transcript may have the same words in the place of every uuid.
	if uuid := entry.uuid.ShortText(); uuid != "" && !strings.Contains(uuid, " ") && c.seen.again(uuid, m.ID, identityOf(m)) {
		c.emit(event.SourceRecord{}, v.Bytes())
		return
	}
	m.Parts = slices.DeleteFunc(m.Parts, func(p provider.Part) bool { return repeatsCall(c, entry, m.ID, p) })
	c.enter(m.ID)
	c.message(v, m)
	// Claude Code writes its own notices as messages of this model.
	if m.Usage == nil || entry.message.Get("model").ShortText() == "<synthetic>" {
		return
	}
	if m.ID == "" {
		c.emit(*m.Usage, nil)
	} else {
		c.measure(*m.Usage)
	}
	if !entry.delegated {
		response := cmp.Or(m.ID, strconv.Itoa(len(r.streamed)))
		r.streamed[response], r.model = higher(*m.Usage, r.streamed[response]), m.Usage.Model
	}
}

// repeatsCall reports whether a part is a call that an earlier line had, as agents that share this format write
// it again while a response streams. An id alone does not tell, since some models give the same one in each turn.
func repeatsCall(c *converter, entry claudeEntry, response string, p provider.Part) bool {
	if p.Kind != provider.CallPart || p.Call.ID == "" {
		return false
	}
	call := []any{p.Call.ID, p.Call.Tool, p.Call.Arguments.Digest()}
	stillOpen := c.seen.again(call) && c.open.has(p.Call)
	sameResponse := response != "" && c.seen.again("in", response, p.Call.ID, p.Call.Tool)
	sameParent := entry.parent.Exists() && c.seen.again("after", entry.parent.Scalar(), call)
	return stillOpen || sameResponse || sameParent
}

// identityOf tells apart the lines of one uuid. Claude Code writes a line again after
// a compaction, perhaps with a shorter result, but with the same ids.
func identityOf(m provider.Message) (identity []any) {
	for _, p := range m.Parts {
		if p.Call.ID != "" {
			identity = append(identity, p.Kind, p.Call.ID)
		}
	}
	if identity == nil {
		return []any{m.Role, m.Raw.Get("content").Digest()}
	}
	return identity
}

// readResult adds the tokens that a turn of stream-json has beyond its messages, which have only their first.
func (r *claudeReader) readResult(c *converter, v rawjson.Value) {
	rest := c.usage(r.model, v.Get("usage"))
	for _, counted := range r.streamed {
		rest.InputTokens -= min(rest.InputTokens, counted.InputTokens)
		rest.OutputTokens -= min(rest.OutputTokens, counted.OutputTokens)
	}
	clear(r.streamed)
	if c.enter(""); rest.InputTokens+rest.OutputTokens > 0 {
		c.emit(rest, v.Bytes())
	} else {
		c.emit(event.SourceRecord{}, v.Bytes())
	}
}

package importer

import (
	"cmp"
	"context"
	"iter"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/spill"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// claudeEntry is a line of a Claude Code transcript, or of its stream-json output.
type claudeEntry struct {
	role                          string // "" unless it holds a message
	message, session, agent, time rawjson.Value
}

func readClaudeEntry(v rawjson.Value) claudeEntry {
	m := v.Pick("type", "message", "sessionId", "session_id", "agentId", "timestamp")
	entry := claudeEntry{message: m[1], session: rawjson.First(m[2], m[3]), agent: m[4], time: m[5]}
	if role := m[0].ShortText(); m[1].IsObject() && (role == "user" || role == "assistant") {
		entry.role = role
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
		return transcript{family: claudeFamily, format: named("claude-code"), id: sessionName(items), items: items, newReader: stateless(readClaudeLine), fits: true}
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

func readClaudeLine(c *converter, v rawjson.Value) {
	entry := readClaudeEntry(v)
	c.time = provider.Time(entry.time)
	if entry.role == "" {
		c.keep(v, claudeLine)
		return
	}
	m := provider.ReadAs(entry.message, entry.role)
	c.enter(m.ID)
	c.message(v, m)
	// Claude Code writes its own notices as messages of this model.
	switch {
	case m.Usage == nil || entry.message.Get("model").ShortText() == "<synthetic>":
	case m.ID == "":
		c.emit(*m.Usage, nil)
	default:
		c.measure(*m.Usage)
	}
}

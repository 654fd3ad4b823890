package gateway

import (
	"fmt"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// finalNews reads a task's result, which can be asked for again and again, and so must not let a call go on.
func finalNews(result rawjson.Value) news {
	n := resultNews(result)
	if n.outcome == "" && n.fault == nil {
		return unknown("its task's result is not a final one")
	}
	return n
}

// taskNews reads the state of a task. Through 2025-11-25 that holds neither a result nor an error. A client
// then asks for the result with tasks/result, but the official ones do not if the task has failed.
func taskNews(state rawjson.Value) news {
	task, err := resultOf(state)
	switch status := task["status"].Text(); {
	case err != nil:
		return news{fault: err}
	case status == "cancelled":
		return unknown("its task was cancelled")
	case status == "completed" && task["result"].Exists():
		return finalNews(task["result"])
	case status == "failed":
		return erred(rawjson.First(task["error"], state))
	}
	return news{}
}

func taskResponseNews(method string, m message) news {
	switch {
	case method == "tasks/result" && m.failure.Exists():
		return unknown("asking for its task's result gave an error, which may be the call's or the question's")
	case method == "tasks/result":
		return finalNews(m.result)
	case method == "tasks/get" && m.failure.Exists():
		return unknown("asking after its task gave an error, as when the server has forgotten it")
	case method == "tasks/get", method == "tasks/cancel" && m.result.Exists():
		return taskNews(m.result)
	}
	return news{}
}

func isTaskNotification(m message) bool {
	return m.method == "notifications/tasks" || m.method == "notifications/tasks/status"
}

// taskOf returns the call whose task a request or notification is about, if any.
func (s *session) taskOf(m message) *call { return s.tasks[m.params["taskId"].Text()] }

// noteTask ends a call by a state of its task that is part of another answer, and so is on record already.
func (s *session) noteTask(state rawjson.Value) {
	c := s.tasks[state.Get("taskId").Text()]
	if c == nil {
		return
	}
	switch n := s.believed(c, taskNews(state)); {
	case n.fault != nil:
		s.lose(c, fmt.Sprintf("the state of its task is ambiguous: %v", n.fault))
	case n.isUnknown():
		s.lose(c, string(n.result))
	case n.outcome != "":
		_ = s.finish(c, n.outcome, n.result) // the session then takes no more calls
	}
}

// askAboutTask passes on a request of the client about a call's task.
func (s *session) askAboutTask(m message, c *call) {
	// The input may be what the effect waits for, as in a later round of a call.
	if m.method == "tasks/update" && s.governs {
		switch v := s.book.admit(c); {
		case v.refusal != "":
			s.refuseInput(m, c, v.refusal)
			s.lose(c, "the input for its task was refused: "+v.refusal)
			return
		case v.awaits != "":
			s.refuseInput(m, c, v.awaits)
			return
		}
	}
	// The server may answer a cancellation with a bare acknowledgement, and never say more.
	if s.relayToServer(m) && m.method == "tasks/cancel" {
		s.lose(c, "the client cancelled its task while it was under way")
	}
}

func (s *session) refuseInput(m message, c *call, why string) {
	why = fmt.Sprintf("the input for the call of %.128q was not passed on: %s", c.tool, why)
	_ = s.book.record(said(clientSaid, m.line), note(refusal, "%s", why)) // it has no effect either way
	s.withhold(m, why)
}

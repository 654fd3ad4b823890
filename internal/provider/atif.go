package provider

import "github.com/docket-ledger/docket/internal/rawjson"

// ATIFResult reads an entry of an observation in the Agent Trajectory Interchange Format.
func ATIFResult(entry rawjson.Value) Part {
	o := objectOf(entry)
	content := o.get("content")
	flagged := o.get("is_error").IsTrue() || o.get("extra").Get("is_error").IsTrue() || isError(o.get("error"))
	return o.result(Call{ID: o.get("source_call_id").Scalar()}, content, Status(flagged, content))
}

// HasLooseObservation reports whether an agent's step has the outcome of an action that it does not list as a call.
func HasLooseObservation(step rawjson.Value) bool {
	s := objectOf(step)
	for entry := range s.get("observation").Get("results").Elements() {
		if r := objectOf(entry); s.word("source") == "agent" && !r.get("source_call_id").Exists() && isFilled(r.get("content")) {
			return true
		}
	}
	return false
}

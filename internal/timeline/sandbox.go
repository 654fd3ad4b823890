package timeline

import (
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

func describeSandbox(e event.Event) (entry, bool) {
	switch body := e.Body.(type) {
	case event.SandboxRun:
		outcome := words(body.Outcome)
		if body.Reached && body.Outcome != event.SandboxOK {
			outcome += ", after it reached the network or changed a folder"
		}
		return data("sandbox", sandboxedCall(body.Call), outcome, describeExecution(e)), true
	case event.SandboxDenied:
		return data("denied", sandboxedCall(body.Call), words(body.Kind), describeDenial(e)), true
	}
	return entry{}, false
}

func sandboxedCall(id uint64) string {
	if id == 0 {
		return ""
	}
	return fmt.Sprintf("call %d", id)
}

func describeExecution(e event.Event) string {
	record, _ := rawjson.Parse(e.Payload.Bytes)
	if module := record.Get("module"); module.IsString() {
		return fmt.Sprintf("module %.12s", module.Text())
	}
	return payloadText(e)
}

func describeDenial(e event.Event) string {
	denial, _ := rawjson.Parse(e.Payload.Bytes)
	if !denial.Get("resource").IsString() {
		return payloadText(e)
	}
	var parts []string
	for _, name := range []string{"step", "item", "resource", "reason"} {
		if member := denial.Get(name); member.IsString() {
			parts = append(parts, member.Text())
		}
	}
	return join(parts...)
}

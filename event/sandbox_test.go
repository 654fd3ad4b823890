package event

import (
	"errors"
	"testing"
)

func sandboxBodies(n uint64) []Body {
	return []Body{SandboxRun{n, SandboxOutOfTime, n%2 == 0}, SandboxDenied{n, []DenialKind{"", DeniedFile}[n%2]}}
}

func TestSandboxEnvelopesHoldNoFreeText(t *testing.T) {
	for _, body := range []Body{SandboxRun{}, SandboxRun{Outcome: "words"}, SandboxDenied{Kind: "example.com"}, SandboxDenied{Call: MaxInteger + 1}} {
		if _, err := first(Draft{Body: body}); !errors.Is(err, ErrMalformed) {
			t.Errorf("%+v gives %v", body, err)
		}
	}
}

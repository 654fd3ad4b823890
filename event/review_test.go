package event

import "testing"

func reviewBodies(n uint64) []Body {
	return []Body{
		Poll{n}, Argument{n, "red", Challenge, Late}, Vote{n, "red", true, n % FullConfidence, ""},
		Tally{n, n, n, true, n % FullConfidence, Proceed}, Context{FromTools, Hash{1}, new(n % FullConfidence)}, ModelBreaker{"m", CircuitOpen},
	}
}

func TestASpoiledAnswerNeverFavoursTheCall(t *testing.T) {
	for _, body := range []Body{
		Vote{Voter: "a", Yes: true, Spoiled: Late}, Vote{Voter: "a", Confidence: 1, Spoiled: Lost}, Vote{Voter: "a", Confidence: FullConfidence + 1},
		Argument{Voter: "a", Move: Concede, Spoiled: Nonsense}, Argument{Voter: "a", Move: Revise, Spoiled: Late},
	} {
		if CheckBody(body) == nil {
			t.Errorf("%+v is allowed", body)
		}
	}
}

func TestACharterHoldsOnlySoundReviews(t *testing.T) {
	for name, edit := range map[string]func(*Charter){
		"":                       func(*Charter) {},
		"a voter twice":          func(c *Charter) { c.Reviews[0].Voters = []string{"a", "a"} },
		"a debate of three":      func(c *Charter) { c.Reviews[0].Voters = []string{"a", "b", "c"} },
		"four rounds":            func(c *Charter) { c.Reviews[0].Rounds = 4 },
		"no rule":                func(c *Charter) { c.Reviews[0].Tally = "" },
		"no approvals":           func(c *Charter) { c.Reviews[0].Approvals = 0 },
		"crossed thresholds":     func(c *Charter) { c.Reviews[0].AskAbove = 2 },
		"one name twice":         func(c *Charter) { c.Reviews = append(c.Reviews, c.Reviews[0]) },
		"a fallback of no tool":  func(c *Charter) { c.Fallbacks = []string{"z"} },
		"answers without a tool": func(c *Charter) { c.Answers = true },
	} {
		c := someCharter()
		c.Reviews = []ReviewTerms{{Name: "r", Voters: []string{"b", "a"}, Rounds: 3, Tally: Majority, TimeoutMicros: 1, ProceedAbove: 1, Approvals: 1}}
		if edit(c); c.valid() != (name == "") {
			t.Errorf("%q: valid is %v", name, c.valid())
		}
	}
}

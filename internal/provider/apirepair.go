package provider

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
)

// Repair is another way to write the earlier replies of a request that a server has refused. The zero value is none.
type Repair uint8

const (
	// placeholders writes a reply that is not at hand as this model made it in the way that providers allow for that.
	placeholders Repair = iota + 1
	// plain writes only the text and the calls of every reply, with names and ids that the providers take.
	plain
)

// Repairs are in the order in which to try them: the first keeps the most.
var Repairs = []Repair{placeholders, plain}

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	plainID   = regexp.MustCompile(`^[A-Za-z0-9_-]{1,40}$`)
)

func plainTurns(turns []Turn) []Turn {
	turns = slices.Clone(turns)
	for i, turn := range turns {
		turn.Opaque, turn.Calls, turn.Results = nil, slices.Clone(turn.Calls), slices.Clone(turn.Results)
		for j, call := range turn.Calls {
			turn.Calls[j].ID = plainCallID(call.ID)
			if !plainName.MatchString(call.Tool) {
				turn.Calls[j].Tool = "invalid_name"
			}
		}
		for j, result := range turn.Results {
			turn.Results[j].ID = plainCallID(result.ID)
		}
		turns[i] = turn
	}
	return turns
}

func plainCallID(id string) string {
	if plainID.MatchString(id) {
		return id
	}
	return fmt.Sprintf("call_%.12x", sha256.Sum256([]byte(id)))
}

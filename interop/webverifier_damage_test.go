package interop

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

var (
	webSeed   = flag.Uint64("web.seed", 1, "seed of the comparisons of verify.html with docket-verify")
	webRounds = flag.Int("web.rounds", 100, "files in each of those comparisons")
)

const capsuleMagic = "docket-capsule/v1\n"

const (
	checkpointSection = iota + 2
	skipSection
	leafSection
	envelopeSection
	payloadSection
	erasedSection
	endSection
)

type capsuleSection struct {
	kind byte
	body []byte
}

// splitCapsule returns the sections of a sound capsule, without its end.
func splitCapsule(capsule []byte) (sections []capsuleSection) {
	for rest := capsule[len(capsuleMagic):]; rest[0] != endSection; {
		end := 5 + binary.BigEndian.Uint32(rest[1:])
		sections, rest = append(sections, capsuleSection{rest[0], bytes.Clone(rest[5:end])}), rest[end:]
	}
	return sections
}

// joinCapsule ends the sections with a checksum that is right for them.
func joinCapsule(sections []capsuleSection) []byte {
	capsule := []byte(capsuleMagic)
	for _, section := range sections {
		capsule = append(binary.BigEndian.AppendUint32(append(capsule, section.kind), uint32(len(section.body))), section.body...)
	}
	return binary.BigEndian.AppendUint32(append(capsule, endSection, 0, 0, 0, 4), crc32.ChecksumIEEE(capsule))
}

// comparison gives the same files to the page and to docket-verify.
type comparison struct {
	*shell
	*rand.Rand
	page     webVerifier
	outcomes map[string]int
}

func newComparison(t *testing.T) *comparison {
	need(t, "chromium")
	s := newShell(t)
	c := &comparison{s, rand.New(rand.NewPCG(*webSeed, 0)), s.webVerifier(), map[string]int{}}
	t.Cleanup(func() { t.Log(c.outcomes) })
	return c
}

func pickOne[T any](c *comparison, choices ...T) T { return choices[c.IntN(len(choices))] }

// soundVectors are those with an intact and complete file of this kind, within the page's scope.
func soundVectors(kind string) []testVector {
	return slices.DeleteFunc(testVectors(), func(v testVector) bool {
		return !strings.HasPrefix(v.Name, kind) || v.Verdict != "verified" && v.Verdict != "unlawful" || v.needsX509()
	})
}

// compare puts content in the place of one input, and demands one verdict of both verifiers.
func (c *comparison) compare(what string, given inputs, id string, content []byte) {
	c.t.Helper()
	c.write("changed", string(content))
	given[id] = c.path("changed")
	shown, want := c.page.verify(given), c.programVerdict(given)
	c.outcomes[want.Verdict]++
	if !shown.agrees(want) {
		c.t.Errorf("%s\ndocket-verify says %s: %s\nthe page says: %s", what, want.Verdict, want.Reason, shown.Text)
	}
}

// demandVariety fails if the changes were too crude or too mild to tell the verifiers apart.
func (c *comparison) demandVariety(verdicts ...string) {
	for _, verdict := range verdicts {
		if c.outcomes[verdict] == 0 {
			c.t.Errorf("no file was %s", verdict)
		}
	}
}

// damage does what someone without the key can do to a capsule.
func (c *comparison) damage(sections []capsuleSection) ([]capsuleSection, string) {
	i, j := c.IntN(len(sections)), c.IntN(len(sections))
	body := sections[i].body
	switch c.IntN(10) {
	case 0, 1, 2:
		if len(body) > 0 {
			body[c.IntN(len(body))] ^= 1 << c.IntN(8)
		}
		return sections, fmt.Sprintf("a bit of section %d flipped", i)
	case 3:
		sections[i].body = body[:c.IntN(len(body)+1)]
		return sections, fmt.Sprintf("section %d cut", i)
	case 4:
		return sections[:i+1], fmt.Sprintf("ended after section %d", i)
	case 5:
		j = i + 1
		for j < len(sections) && sections[j].kind > sections[i].kind && sections[i].kind >= leafSection {
			j++
		}
		return slices.Delete(sections, i, j), fmt.Sprintf("sections %d up to %d left out", i, j)
	case 6:
		for sections[j].kind != sections[i].kind {
			j = (j + 1) % len(sections)
		}
		sections[i], sections[j] = sections[j], sections[i]
		return sections, fmt.Sprintf("sections %d and %d swapped", i, j)
	case 7:
		return slices.Insert(sections, j, sections[i]), fmt.Sprintf("section %d repeated at %d", i, j)
	case 8:
		sections[i] = pickOne(c, capsuleSection{erasedSection, nil}, capsuleSection{byte(c.IntN(10)), body}, capsuleSection{128, body})
		return sections, fmt.Sprintf("section %d made kind %d", i, sections[i].kind)
	}
	claim := pickOne(c, cborMap{1: "all"}, cborMap{1: "runs"}, cborMap{1: "runs", 4: true}, cborMap{1: pickOne(c, "range", "period"), 2: c.IntN(8), 3: c.IntN(16)})
	sections[0].body = deterministic(claim)
	return sections, fmt.Sprint("claims ", claim)
}

func TestWebVerifierAgreesOnDamagedCapsules(t *testing.T) {
	c := newComparison(t)
	vectors := soundVectors("capsule/")
	for range *webRounds {
		v := pickOne(c, vectors...)
		given, _ := v.inputs()
		sections, what := splitCapsule(must(os.ReadFile(given["evidence"].(string)))), v.Name
		for range 1 + c.IntN(5)/4 {
			if len(sections) > 0 {
				var change string
				sections, change = c.damage(sections)
				what += ", " + change
			}
		}
		capsule := joinCapsule(sections)
		if c.IntN(20) == 0 {
			capsule, what = capsule[:c.IntN(len(capsule))], what+", and the file cut"
		}
		c.compare(what, given, "evidence", capsule)
	}
	c.demandVariety("unreadable", "tampered", "incomplete")
}

// edit makes a slip of the kind that text files suffer.
func (c *comparison) edit(text []byte) []byte {
	lines := bytes.SplitAfter(text, []byte("\n"))
	i, j, at := c.IntN(len(lines)), c.IntN(len(lines)), c.IntN(len(text))
	switch c.IntN(6) {
	case 0:
		text[at] ^= 1 << c.IntN(8)
		return text
	case 1:
		return slices.Delete(text, at, at+1)
	case 2:
		at = pickOne(c, at, len(bytes.Join(lines[:i], nil)), max(0, len(bytes.Join(lines[:i], nil))-1))
		return slices.Insert(text, at, []byte(pickOne(c, " ", "\t", "\r", "\n", "=", "0", "+", "#", "\x00", "\x7f", "\u0085", "\u00a0", "\ufeff", "\xff"))...)
	case 3:
		lines = slices.Delete(lines, i, i+1)
	case 4:
		lines = slices.Insert(lines, j, lines[i])
	case 5:
		lines[i], lines[j] = lines[j], lines[i]
	}
	return bytes.Join(lines, nil)
}

func TestWebVerifierAgreesOnDamagedText(t *testing.T) {
	c := newComparison(t)
	vectors := slices.DeleteFunc(soundVectors(""), func(v testVector) bool {
		return strings.HasPrefix(v.Name, "capsule/") && v.Options["from"] == nil && v.Options["anchor"] == nil && !strings.Contains(v.Name, "pinned")
	})
	for range *webRounds {
		v := pickOne(c, vectors...)
		given, _ := v.inputs()
		id := ""
		for given[id] == nil {
			id = pickOne(c, "evidence", "trust", "from", "anchor")
		}
		edited := c.edit(must(os.ReadFile(given[id].(string))))
		c.compare(fmt.Sprintf("%s with this %s: %.1500q", v.Name, id, edited), given, id, edited)
	}
	c.demandVariety("verified", "unreadable", "untrusted", "tampered")
}

package testvectors

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/testvectors/internal/cases"
	"github.com/docket-ledger/docket/verify"
)

// goTests has the requirements that no vector can show, or not in full: the duties
// of a writer, and limits too large for a file. A test is named by its folder.
var goTests = map[string][]string{
	"#hashes-and-labels": {"event.TestEnvelopeAndLeafHaveTheSpecifiedBytes", "merkle.TestAgreesWithTheRFC6962Vectors", "testvectors.TestAnIdempotencyKeyIsTheSpecifiedHash"},
	"#payloads": {
		"event.TestActivityIsReadFromAnyJSONObject", "event.TestActivityKeepsEveryByteOfItsText", "ledger.TestWhatAnErasureOfEventsTakesAlong",
		"internal/importer.TestErasingAMessageTakesTheResultsWithinItAlong", "engine.TestAHiddenCallRunsIsProvedAndLeavesNothingOfItself",
	},
	"#sandbox-recordings": {
		"engine.TestAnAttemptsEventsStandBeforeItsOutcomeHoweverItEnds", "engine/sandbox.TestAModuleRunsOnTheArgumentsAndIsRecordedWithItsHashAndLimits",
		"engine/sandbox.TestAModuleSeesOnlyTheVariablesOfItsManifest", "engine/sandbox.TestReexecutionReportsARecordThatDoesNotFollowFromItsModule",
	},
	"#holds-retention-and-succession": {"ledger.TestHoldsAndRetentionRefuseErasureAcrossRestarts", "ledger.TestAnErasureDuringAnExportIsShownAsWithheld"},
	"#rulings":                        {"event.TestARulingSignsTheSpecifiedBytes", "event.TestARulingAnswersOneQuestionOnly"},
	"#tokens":                         {"event.TestATokenHasTheSpecifiedBytesAndNoOthers"},
	"#checkpoints":                    {"interop.TestWebVerifierChecksAnMLDSAWitness", "verify.TestAKeyHasOneSpellingSoThatARevocationCannotMissIt"},
	"#activation":                     {"verify.TestOnlyTheSecretOfAChallengeConfirmsIt", "interop.TestATPMAnswersAChallengeThatTPM2ToolsMade"},
	"#tiles":                          {"interop.TestTesseraReadsAndChecksOurTilesAsTheyGrow"},
	"#verification":                   {"cmd.TestTheVerifierProgramGivesEachVectorItsVerdictAndExitCode"},
	"#partial-verifiers":              {"interop.TestWebVerifierOnEveryVector", "interop.TestWebVerifierIsUndecidedWithoutAnAlgorithm"},
	"#shadow-proofs":                  {"engine/shadow.TestMalformedPointsAreRefusedInProofsAndKeys", "engine/shadow.TestTheCommitmentCoversEachPartOfTheOpening"},
	"#mirrors": {
		"interop.TestAMirrorCanBeReadFromTheSpecificationAlone", "ledger.TestADamagedMirrorIsRefused", "ledger.TestOfTwoWritersOneStopsForGood",
		"ledger.TestADispatchWaitsForTheMirror", "ledger.TestPayloadsThatArePutBackIntoTheMirrorStayErased", "ledger.TestARestoreBelievesNoStrongerModeThanItIsTold",
		"ledger.TestErasureChangesNothingButPayloadsAndReachesALosersUploads",
	},

	"limit-envelope":                                  {"event.TestLimitsAreExact"},
	"limit-policy":                                    {"engine/gate.TestAliasesCannotMultiplyAPolicy", "engine/gate.TestAConditionCannotOutgrowItsLimits", "engine/gate.TestManyRulesShareOneLimit"},
	"limit-open-calls-of-a-governed-run":              {"testvectors.TestARunMayHaveItsLimitOfOpenCallsAndNoMore"},
	"limit-trust-file":                                {"verify.TestTextPastALimitIsUnreadable", "verify.TestTheLargestTrustFileIsRead"},
	"limit-key-rotations-of-a-ledger":                 {"testvectors.TestACheckpointMayHaveItsLimitOfRotationsAndNoMore"},
	"limit-timestamps-of-a-checkpoint":                {"verify.TestATokenPastItsLimitIsNeverParsed"},
	"limit-nesting-of-a-timestamp-token":              {"verify.TestATokenThatIsNotDERIsNeverParsed"},
	"limit-rsa-key-of-a-certificate-in-evidence":      {"verify.TestACertificateWithAHugeKeyIsNeverUsed"},
	"limit-events-that-one-attempt-of-a-tool-records": {"engine.TestAToolRecordsNothingThatTheRulesActOn"},
	"limit-the-exchanges-of-one-recording":            {"engine/sandbox.TestAModuleCannotExhaustTheHostThroughFiles"},
	"limit-one-atomic-append":                         {"ledger.TestARefusedBatchAppendsNothing", "ledger.TestABatchIsLimitedInBytes"},
}

// informative are the sections that demand nothing.
var informative = []string{"#threat-model", "#what-is-not-proved"}

var (
	heading   = regexp.MustCompile(`^#{2,} (.+)`)
	step      = regexp.MustCompile(`^\| ([A-Z]\d+) \|`)
	numbered  = regexp.MustCompile(`^(\d+)\. `)
	structure = regexp.MustCompile(`^(\w+) += \{($|[^}])`)
	firstCell = regexp.MustCompile(`^\| ([^|,;]+)`)
	notInSlug = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func slug(text string) string {
	return strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), ""), " ", "-")
}

// requirement is a part of SPEC.md, under the name that README.md gives it.
type requirement struct {
	name string
	// refuses says that only evidence which fails shows it. divided marks a section that its parts stand for.
	refuses, divided bool
}

// partOf returns the requirement that a line begins, if any. row counts the rows of a table from 1, below its head.
func partOf(section, line string, row int) (r requirement) {
	if m := step.FindStringSubmatch(line); m != nil {
		return requirement{name: m[1], refuses: true}
	}
	if m := numbered.FindStringSubmatch(line); m != nil {
		list, other := map[string]string{"#the-log": "place-", "#keys": "standing-"}[section]
		if !other {
			list = "rule-"
		}
		return requirement{name: list + m[1], refuses: section != "#keys"}
	}
	if m := structure.FindStringSubmatch(line); m != nil && section == "#types-and-attributes" {
		return requirement{name: "cddl-" + m[1], refuses: true}
	}
	if row < 1 {
		return r
	}
	switch cell := slug(firstCell.FindStringSubmatch(line)[1]); section {
	case "#conduct":
		r.name = fmt.Sprint("conduct-", row)
	case "#findings-that-bind":
		r.name, r.refuses = "finding-"+cell, true
	case "#warnings":
		r.name = "warning-" + cell
	case "#limits":
		r.name = "limit-" + cell
	}
	return r
}

func requirements(spec string) (all []requirement) {
	section, tableLines := -1, 0
	for line := range strings.Lines(spec) {
		if tableLines++; !strings.HasPrefix(line, "|") {
			tableLines = 0
		}
		if m := heading.FindStringSubmatch(line); m != nil {
			name := "#" + slug(m[1])
			if slices.ContainsFunc(all, func(r requirement) bool { return r.name == name }) {
				name += "-1"
			}
			section, all = len(all), append(all, requirement{name: name})
		} else if section >= 0 {
			if part := partOf(all[section].name, line, tableLines-2); part.name != "" {
				all[section].divided = true
				all = append(all, part)
			}
		}
	}
	return all
}

func hasTest(t *testing.T, name string) bool {
	folder, function, _ := strings.Cut(name, ".")
	files, err := filepath.Glob(filepath.Join("..", folder, "*_test.go"))
	must(t, err)
	return slices.ContainsFunc(files, func(file string) bool { return strings.Contains(string(read(t, file)), "\nfunc "+function+"(") })
}

func TestEveryRequirementOfTheSpecificationHasAVectorOrATest(t *testing.T) {
	var vectors []cases.Vector
	must(t, json.Unmarshal(read(t, "manifest.json"), &vectors))
	named, refusing := map[string]bool{}, map[string]bool{}
	for _, v := range vectors {
		if len(v.Covers) == 0 {
			t.Errorf("the vector %s covers nothing", v.Name)
		}
		for _, name := range v.Covers {
			named[name], refusing[name] = true, refusing[name] || v.Verdict != verify.Verified
		}
	}
	for name, tests := range goTests {
		named[name] = true
		for _, test := range tests {
			if !hasTest(t, test) {
				t.Errorf("%s is left to %s, and there is no such test", name, test)
			}
		}
	}
	for _, r := range requirements(string(read(t, "../SPEC.md"))) {
		switch {
		case r.refuses && !refusing[r.name]:
			t.Errorf("no vector is refused by %s", r.name)
		case !named[r.name] && !r.divided && !slices.Contains(informative, r.name):
			t.Errorf("no vector or test covers %s", r.name)
		}
		delete(named, r.name)
	}
	for name := range named {
		t.Errorf("a vector or test covers %s, which SPEC.md does not have", name)
	}
}

package interop

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func vectorInputs(name string) inputs {
	vectors := testVectors()
	given, _ := vectors[slices.IndexFunc(vectors, func(v testVector) bool { return v.Name == name })].inputs()
	return given
}

// drop lets go of files over an element, as a file manager does.
func (page webVerifier) drop(selector string, paths ...any) {
	var at struct {
		Result struct{ Value struct{ X, Y float64 } }
	}
	page.call("Runtime.evaluate", params{"returnByValue": true, "expression": "document.querySelector('" + selector + "').getBoundingClientRect().toJSON()"}, &at)
	var files []string
	for _, path := range paths {
		files = append(files, must(filepath.Abs(path.(string))))
	}
	data := params{"items": []any{}, "files": files, "dragOperationsMask": 1}
	for _, phase := range []string{"dragEnter", "dragOver", "drop"} {
		page.call("Input.dispatchDragEvent", params{"type": phase, "x": at.Result.Value.X + 5, "y": at.Result.Value.Y + 5, "data": data}, nil)
	}
}

func (page webVerifier) press(key string, code int, text string) {
	page.call("Input.dispatchKeyEvent", params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": text}, nil)
	page.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}, nil)
}

func TestWebVerifierInAnAuditorsHands(t *testing.T) {
	need(t, "chromium")
	page := newShell(t).webVerifier()
	page.resize(1000)
	open := vectorInputs("capsule/open-run")
	page.drop("h1", open["trust"], open["evidence"])
	page.verdict().demand(t, "verified", "had not ended", "Which other runs the ledger has")

	var visited []string
	for range 5 {
		page.press("Tab", 9, "")
		visited = append(visited, page.eval(`document.activeElement.id || document.activeElement.tagName`))
		if visited[len(visited)-1] == "SUMMARY" {
			page.press("Enter", 13, "\r")
		}
	}
	if got := strings.Join(visited, " "); got != "evidence trust SUMMARY require_all require_sealed" {
		t.Fatalf("the Tab key visits %s", got)
	}
	page.press(" ", 32, " ")
	page.verdict().demand(t, "incomplete", "every run has ended")

	// No verdict outlives its files.
	page.click("clear")
	page.expect(`document.body.innerText.includes("Incomplete") + document.title`, "falseDocket verifier")
	page.choose("evidence", open["evidence"].(string))
	page.shows("Now give the trust file")
	page.drop("#trust", vectorInputs("capsule/ecdsa")["trust"])
	page.verdict().demand(t, "untrusted")

	for _, e := range page.events {
		if e.Method == "Log.entryAdded" || e.Method == "Network.requestWillBeSent" && !strings.Contains(string(e.Params), `"type":"Document"`) {
			t.Errorf("%s: %s", e.Method, e.Params)
		}
	}
	// The page's policy refuses even a request that would go nowhere.
	page.eval(`window.fetched = fetch("data:,").then(() => "fetched", () => "refused")`)
	var answer struct{ Result struct{ Value string } }
	page.call("Runtime.evaluate", params{"expression": "fetched", "awaitPromise": true}, &answer)
	if answer.Result.Value != "refused" {
		t.Errorf("a request was %s", answer.Result.Value)
	}
}

func TestWebVerifierShowsEvidenceAsText(t *testing.T) {
	need(t, "chromium")
	s := newShell(t)
	page := s.webVerifier()
	page.resize(400)
	markup := `<img/src=x/onerror=document.title=1><h2>` + strings.Repeat("W", 100)
	s.run("docket init")
	s.run("docket import " + s.transcript("<i>gnp.\u202eexe", 1))
	s.write("<i>trust", s.run("docket trust"))
	s.run("docket export --all -o <i>.capsule")
	page.verify(inputs{"evidence": s.path("<i>.capsule"), "trust": s.path("<i>trust")}).demand(t, "verified", "<i>.capsule", "<i>trust")
	page.eval(`document.querySelector("#run-list").open = true`)
	page.shows(`<i>gnp.\u{202e}exe`)
	page.expect(`document.querySelectorAll("i").length`, "0")
	page.expect(fitsItsWindow, "true")

	_, rest, _ := strings.Cut(string(must(os.ReadFile(vectorInputs("checkpoint/good")["evidence"].(string)))), "\n")
	s.write("checkpoint", markup+"\u202e\n"+rest)
	page.verify(inputs{"evidence": s.path("checkpoint"), "trust": s.path("<i>trust")}).demand(t, "untrusted", markup+`\u{202e}`)
	page.expect(`document.querySelectorAll("img, h2").length`, "1")
	page.expect(fitsItsWindow, "true")
}

func TestWebVerifierIsUndecidedWithoutAnAlgorithm(t *testing.T) {
	need(t, "chromium")
	page := newShell(t).webVerifier()
	page.eval(`const importKey = crypto.subtle.importKey.bind(crypto.subtle);
		crypto.subtle.importKey = (...given) => given[2].name === "Ed25519" ? Promise.reject(new DOMException("", "NotSupportedError")) : importKey(...given)`)
	for _, name := range []string{"capsule/one-run", "checkpoint/changed-size", "cose/good"} {
		page.verify(vectorInputs(name)).demand(t, "undecided", "this browser lacks Ed25519", "not a pass")
	}
	page.verify(vectorInputs("capsule/changed-payload")).demand(t, "tampered")
	page.verify(vectorInputs("capsule/ecdsa")).demand(t, "verified")
}

func TestWebVerifierReadsALargeFileInPieces(t *testing.T) {
	need(t, "chromium")
	s := newShell(t)
	given := vectorInputs("capsule/one-run")
	sections := splitCapsule(must(os.ReadFile(given["evidence"].(string))))
	s.write("large.capsule", string(joinCapsule(append(sections, capsuleSection{200, make([]byte, 32<<20)}))))
	given["evidence"] = s.path("large.capsule")

	page := s.webVerifier()
	page.eval(`window.largest = 0; const read = Blob.prototype.arrayBuffer;
		Blob.prototype.arrayBuffer = function () { largest = Math.max(largest, this.size); return read.call(this); }`)
	page.verify(given).demand(t, "verified", "Unknown parts ignored")
	page.expect(`largest > 0 && largest <= 2 ** 20`, "true")
}

// No vector has an ML-DSA witness, so the browser plays one, and docket-verify says whether it signed the right bytes.
func TestWebVerifierChecksAnMLDSAWitness(t *testing.T) {
	need(t, "chromium")
	s := newShell(t)
	page := s.webVerifier()
	given := vectorInputs("checkpoint/good")
	checkpoint := string(must(os.ReadFile(given["evidence"].(string))))
	lines := strings.Split(checkpoint, "\n")
	const name, seconds = "w.example", "\x00\x00\x00\x00\x70\x00\x00\x00"
	message := fmt.Appendf(nil, "subtree/v1\n\x00%c%s%s%c%s", len(name), name, seconds, len(lines[0]), lines[0])
	message = append(binary.BigEndian.AppendUint64(append(message, make([]byte, 8)...), 12), must(base64.StdEncoding.DecodeString(lines[2]))...)
	var answer struct{ Result struct{ Value [][]byte } }
	page.call("Runtime.evaluate", params{"awaitPromise": true, "returnByValue": true, "expression": fmt.Sprintf(`(async () => {
		const keys = await crypto.subtle.generateKey("ML-DSA-44", true, ["sign", "verify"]).catch(() => null);
		const made = keys ? [await crypto.subtle.exportKey("raw-public", keys.publicKey), await crypto.subtle.sign("ML-DSA-44", keys.privateKey, new Uint8Array(%s))]
			: [new ArrayBuffer(1312), new ArrayBuffer(2420)];
		return made.map((bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))));
	})()`, strings.ReplaceAll(fmt.Sprintf("%d", message), " ", ","))}, &answer)
	key, signature := append([]byte{6}, answer.Result.Value[0]...), answer.Result.Value[1]
	id := sha256.Sum256(append([]byte(name+"\n"), key...))
	s.write("trust.txt", fmt.Sprintf("%switness w %s+%x+%s\nquorum w\n", must(os.ReadFile(given["trust"].(string))), name, id[:4], base64.StdEncoding.EncodeToString(key)))
	given = inputs{"evidence": s.path("checkpoint"), "trust": s.path("trust.txt")}
	lacking := bytes.Equal(signature, make([]byte, len(signature)))
	t.Log("the browser lacks ML-DSA:", lacking)
	for _, want := range []string{"verified", "tampered"} {
		s.write("checkpoint", checkpoint+"— "+name+" "+base64.StdEncoding.EncodeToString(slices.Concat(id[:4], []byte(seconds), signature))+"\n")
		if lacking {
			want = "undecided"
		} else if got := s.programVerdict(given); got.Verdict != want {
			t.Errorf("docket-verify says %+v, want %s", got, want)
		}
		page.verify(given).demand(t, want)
		signature[0] ^= 1
	}
}

func TestWebVerifierNamesARunAsTheProgramDoes(t *testing.T) {
	need(t, "chromium")
	s := newShell(t)
	page := s.webVerifier()
	for vector, name := range map[string]string{"two-names": "alpha", "name-twice": "beta\ufffd", "name-in-another-case": ""} {
		given := vectorInputs("capsule/" + vector)
		page.verify(given).demand(t, "verified")
		page.expect(fmt.Sprintf(`document.querySelector("#runs td:nth-child(2)").textContent === %q`, name), "true")
		text := s.run("docket-verify --trust " + must(filepath.Abs(given["trust"].(string))) + " " + must(filepath.Abs(given["evidence"].(string))))
		if named := strings.Contains(text, fmt.Sprintf("run 1, %q", name)); named != (name != "") || name == "" && strings.Contains(text, "alpha") {
			t.Errorf("%s: the page names the run %q, and the program says:\n%s", vector, name, text)
		}
	}
}

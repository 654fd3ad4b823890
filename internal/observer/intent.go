package observer

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/docket-ledger/docket/event"
)

// Intent is something that a command is meant to do. Target and To are globs.
type Intent struct {
	Kind       event.ActionKind
	Target, To string
}

const globCharacters = `*?[\`

// ParseIntent reads KIND:TARGET, or file_rename:OLD=>NEW, and spells paths as the
// observer will record them: absolute, and through the folders that links now lead to.
func ParseIntent(text string) (intent Intent, err error) {
	kind, target, _ := strings.Cut(text, ":")
	intent.Kind = event.ActionKind(kind)
	if !intent.Kind.Known() {
		return intent, fmt.Errorf("%q does not start with file_read, file_write, file_delete, file_rename, file_permission, network_connect or process_exec, and a colon", text)
	}
	switch socket, local := strings.CutPrefix(target, "unix:"); {
	case intent.Kind == event.ProcessExec:
		intent.Target, err = programPattern(target)
	case intent.Kind == event.NetworkConnect && local && !strings.HasPrefix(socket, "@"):
		socket, err = filePattern(socket)
		intent.Target = "unix:" + socket
	case intent.Kind == event.NetworkConnect:
		intent.Target, err = addressPattern(target)
	case intent.Kind == event.FileRename && strings.Contains(target, "=>"):
		from, to, _ := strings.Cut(target, "=>")
		if intent.Target, err = filePattern(from); err == nil {
			intent.To, err = filePattern(to)
		}
	default:
		intent.Target, err = filePattern(target)
	}
	if err != nil {
		return intent, fmt.Errorf("%q: %w", text, err)
	}
	return intent, nil
}

var errNoTarget = errors.New("the target is missing")

// filePattern leaves a link in the last place as it is: a write through one should not pass as a write to it.
func filePattern(pattern string) (string, error) {
	if pattern == "" {
		return "", errNoTarget
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return "", err
	}
	folder, rest := "/", strings.Split(pattern, "/")
	if !path.IsAbs(pattern) {
		var err error
		if folder, err = os.Getwd(); err != nil {
			return "", err
		}
		if folder, err = filepath.EvalSymlinks(folder); err != nil {
			return "", err
		}
	}
	return throughLinks(folder, rest), nil
}

// throughLinks looks up the folders that exist, as far as the first glob, and joins the rest as it is.
func throughLinks(folder string, rest []string) string {
	for ; len(rest) > 1 && !strings.ContainsAny(rest[0], globCharacters); rest = rest[1:] {
		next, err := filepath.EvalSymlinks(path.Join(folder, rest[0]))
		if err != nil {
			break
		}
		folder = next
	}
	return path.Join(escapeGlob(folder), path.Join(rest...))
}

// programPattern finds a program as a shell would, and follows its links: sh is rarely the name of the file that runs.
func programPattern(pattern string) (string, error) {
	bare := pattern != "" && !strings.Contains(pattern, "/")
	if strings.ContainsAny(pattern, globCharacters) {
		if bare {
			pattern = "/**/" + pattern
		}
		return filePattern(pattern)
	}
	if bare {
		found, err := LookPath(pattern)
		if err != nil {
			return "", err
		}
		pattern = found
	}
	if program, err := filepath.EvalSymlinks(pattern); err == nil && pattern != "" {
		pattern = program
	}
	return filePattern(escapeGlob(pattern))
}

// LookPath finds a program as a shell does, even through a relative folder of PATH.
func LookPath(name string) (string, error) {
	found, err := exec.LookPath(name)
	if failure, ok := errors.AsType[*exec.Error](err); ok && !errors.Is(err, exec.ErrDot) {
		if inner, ok := errors.AsType[*os.PathError](err); ok {
			failure.Err = inner.Err
		}
		return "", fmt.Errorf("%w %s: %w", ErrNotExecuted, name, failure.Err)
	}
	return found, nil
}

// addressPattern refuses a host's name, which could never match: the kernel sees only numbers.
func addressPattern(pattern string) (string, error) {
	if pattern == "" {
		return "", errNoTarget
	}
	if exact, err := netip.ParseAddrPort(pattern); err == nil {
		return escapeGlob(netip.AddrPortFrom(exact.Addr().Unmap(), exact.Port()).String()), nil
	}
	if host, port, found := strings.Cut(pattern, "]:"); found && strings.HasPrefix(host, "[") && strings.Contains(host, ":") {
		return `\` + host + "]:" + port, nil
	}
	host, _, hasPort := strings.Cut(pattern, ":")
	numeric := strings.Trim(host, "0123456789.*?[]-") == ""
	if host != "unix" && !strings.HasPrefix(host, "family-") && (!numeric || !hasPort && !strings.HasSuffix(host, "*")) {
		return "", errors.New("expected a numeric address and a port, such as 192.0.2.1:443 or *:443, or unix:PATH")
	}
	return pattern, nil
}

func escapeGlob(text string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(text)
}

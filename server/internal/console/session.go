package console

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"
)

const (
	sessionLifetime = 12 * time.Hour
	// maxSessions is for each token, so that nobody can sign others out. The oldest gives way.
	maxSessions = 64
	maxFormSize = 16 << 10
	signInPath  = home + "sign-in"
)

// sessions keeps tokens out of cookies, which a browser sends to every port of a host. They end with the process.
type sessions struct {
	mu sync.Mutex
	// byID goes by a hash, so that the time of a lookup tells nothing of an id.
	byID map[[sha256.Size]byte]session
}

type session struct {
	token   string
	expires time.Time
}

func (s *sessions) open(token string, now time.Time) (id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[[sha256.Size]byte]session{}
	}
	maps.DeleteFunc(s.byID, func(_ [sha256.Size]byte, old session) bool { return now.After(old.expires) })
	var oldest [sha256.Size]byte
	count := 0
	for key, other := range s.byID {
		if other.token == token {
			if count++; count == 1 || other.expires.Before(s.byID[oldest].expires) {
				oldest = key
			}
		}
	}
	if count >= maxSessions {
		delete(s.byID, oldest)
	}
	id = rand.Text()
	s.byID[sha256.Sum256([]byte(id))] = session{token, now.Add(sessionLifetime)}
	return id
}

// token returns "" for a session that is unknown or over.
func (s *sessions) token(id string, now time.Time) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.byID[sha256.Sum256([]byte(id))]; now.Before(found.expires) {
		return found.token
	}
	return ""
}

func (s *sessions) end(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, sha256.Sum256([]byte(id)))
}

// cookieFor names the port, so that two servers on one host do not sign each other's users out.
func cookieFor(r *http.Request, id string) *http.Cookie {
	name := "docket_console"
	if _, port, err := net.SplitHostPort(r.Host); err == nil {
		name += "_" + port
	}
	// Behind a proxy, only the browser knows that it has TLS.
	secure := r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://")
	return &http.Cookie{Name: name, Value: id, Path: "/console", HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: secure}
}

func sessionOf(r *http.Request) (id string) {
	if cookie, err := r.Cookie(cookieFor(r, "").Name); err == nil {
		return cookie.Value
	}
	return ""
}

// access keeps the cause of a failure from somebody who may not have signed in.
func (c *Console) access(token string) (Access, error) {
	access, err := c.authorize(token)
	if err == nil {
		return access, nil
	}
	if !errors.Is(err, ErrDenied) {
		c.logger.Error("the console could not open a token's ledger", "error", err)
		err = errUnavailable
	}
	return Access{}, err
}

func (c *Console) signedIn(show func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := c.sessions.token(sessionOf(r), time.Now())
		access, err := c.access(token)
		if errors.Is(err, ErrDenied) {
			c.sessions.end(sessionOf(r))
			http.Redirect(w, r, signInPath+"?"+url.Values{"next": {within(r.URL.Path + "?" + r.URL.RawQuery)}}.Encode(), http.StatusSeeOther)
			return
		}
		v := &visit{Access: access, console: c, w: w, r: r, hasSession: token != ""}
		if err == nil {
			v.memory, err = access.Admit(r)
		}
		if err == nil {
			defer v.memory.Release()
			err = show(v)
		}
		v.finish(err)
	})
}

type signInPage struct {
	Next    string
	Refused bool
}

// within returns an address of the console, whatever it is given. Of the query it keeps the numbers and "withhold".
// With anything else there, which may be a token or a misspelt "withhold", the way leads to no download.
func within(next string) string {
	next, query, _ := strings.Cut(next, "?")
	kept := url.URL{Path: path.Clean(next)}
	if !strings.HasPrefix(kept.Path, home) {
		return home
	}
	if harmlessQuery.MatchString(query) {
		kept.RawQuery = query
	} else {
		kept.Path = strings.TrimSuffix(kept.Path, "/capsule")
	}
	return kept.String()
}

var harmlessQuery = regexp.MustCompile(`^(withhold(=(true)?)?|(at|from|before)=[0-9]+)?$`)

func (c *Console) signInForm(w http.ResponseWriter, r *http.Request) {
	v := &visit{console: c, w: w, r: r}
	v.finish(v.show("sign-in", "Sign in", signInPage{Next: within(r.URL.Query().Get("next"))}))
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
	v := &visit{console: c, w: w, r: r}
	token, next := strings.TrimSpace(r.PostFormValue("token")), within(r.PostFormValue("next"))
	switch _, err := c.access(token); {
	case errors.Is(err, ErrDenied):
		v.finish(v.render(http.StatusForbidden, "sign-in", "Sign in", signInPage{next, true}))
	case err != nil:
		v.finish(err)
	default:
		c.sessions.end(sessionOf(r))
		http.SetCookie(w, cookieFor(r, c.sessions.open(token, time.Now())))
		http.Redirect(w, r, next, http.StatusSeeOther)
	}
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	c.sessions.end(sessionOf(r))
	cookie := cookieFor(r, "")
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	http.Redirect(w, r, signInPath, http.StatusSeeOther)
}

package sandbox

import (
	"crypto/rand"
	mathrand "math/rand/v2"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental/sysfs"
)

// world returns the clock, the randomness and the files of a live execution.
func (x *execution) world(files *folders) wazero.ModuleConfig {
	mounts, _ := wazero.NewFSConfig().(sysfs.FSConfig)
	c := &clock{x: x, start: time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)}
	if x.grants.Clock {
		c.start = time.Now()
	}
	config := wazero.NewModuleConfig().WithFSConfig(mounts.WithSysFSMount(files, "/")).
		WithWalltime(c.wall, 1000).WithNanotime(c.monotonic, 1000).WithNanosleep(c.sleep)
	if x.grants.Random {
		return config.WithRandSource(rand.Reader)
	}
	return config.WithRandSource(mathrand.NewChaCha8(x.seed))
}

// clock is the real one if the manifest grants it. Language runtimes cannot start without
// any, so otherwise it moves only as the module reads it or sleeps.
type clock struct {
	x       *execution
	start   time.Time
	counted time.Duration
}

func (c *clock) elapsed() time.Duration {
	if c.x.grants.Clock {
		return time.Since(c.start)
	}
	c.counted += 10 * time.Microsecond
	return c.counted
}

func (c *clock) wall() (seconds int64, nanoseconds int32) {
	now := c.start.Add(c.elapsed())
	return now.Unix(), int32(now.Nanosecond())
}

// monotonic is never zero, which Go's runtime takes for a broken clock.
func (c *clock) monotonic() int64 { return int64(c.elapsed()) + 1 }

func (c *clock) sleep(nanoseconds int64) {
	select {
	case <-time.After(time.Duration(nanoseconds)):
		c.counted += time.Duration(nanoseconds)
	case <-c.x.ctx.Done():
		c.x.checkTime()
	}
}

package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/docket-ledger/docket/event"
)

// shape says what a WASI function takes from the module's memory and gives to it. Recording at
// this boundary, and not within wazero, keeps recordings valid from one version of it to the next.
type shape struct {
	// paths are the parameters that point to a path, whose length is the next one.
	paths []int
	takes func(call) [][]byte
	gives func(call) destination
}

// destination is where an answer's data goes.
type destination struct {
	buffers [][]byte
	// count, if there is one, receives how many units of the buffers are used. Otherwise all is.
	count []byte
	unit  int
}

func fixed(pointer int, length uint64) func(call) destination {
	return func(c call) destination { return destination{buffers: [][]byte{c.span(pointer, length)}} }
}

// counted is a buffer whose length, in units, is the parameter of that number.
func counted(pointer, length, count, unit int) func(call) destination {
	return func(c call) destination {
		return destination{[][]byte{c.span(pointer, c.params[length]*uint64(unit))}, c.span(count, 4), unit}
	}
}

func scattered(count int) func(call) destination {
	return func(c call) destination { return destination{c.vectors(), c.span(count, 4), 1} }
}

// shapes lists the functions that have paths or data. The others have only numbers.
var shapes = map[string]shape{
	"clock_res_get":           {gives: fixed(1, 8)},
	"clock_time_get":          {gives: fixed(2, 8)},
	"random_get":              {gives: func(c call) destination { return fixed(0, c.params[1])(c) }},
	"poll_oneoff":             {takes: call.subscriptions, gives: counted(1, 2, 3, 32)},
	"fd_fdstat_get":           {gives: fixed(1, 24)},
	"fd_filestat_get":         {gives: fixed(1, 64)},
	"fd_prestat_get":          {gives: fixed(1, 8)},
	"fd_prestat_dir_name":     {gives: func(c call) destination { return fixed(1, c.params[2])(c) }},
	"fd_read":                 {gives: scattered(3)},
	"fd_pread":                {gives: scattered(4)},
	"fd_readdir":              {gives: counted(1, 2, 4, 1)},
	"fd_seek":                 {gives: fixed(3, 8)},
	"fd_tell":                 {gives: fixed(1, 8)},
	"fd_write":                {takes: call.vectors, gives: fixed(3, 4)},
	"fd_pwrite":               {takes: call.vectors, gives: fixed(4, 4)},
	"path_create_directory":   {paths: []int{1}},
	"path_filestat_get":       {paths: []int{2}, gives: fixed(4, 64)},
	"path_filestat_set_times": {paths: []int{2}},
	"path_link":               {paths: []int{2, 5}},
	"path_open":               {paths: []int{2}, gives: fixed(8, 4)},
	"path_readlink":           {paths: []int{1}, gives: counted(3, 4, 5, 1)},
	"path_remove_directory":   {paths: []int{1}},
	"path_rename":             {paths: []int{1, 4}},
	"path_symlink":            {paths: []int{0, 3}},
	"path_unlink_file":        {paths: []int{1}},
}

// provideWASI gives modules wazero's WASI, with each function behind [call.serve].
func provideWASI(ctx context.Context, runtime wazero.Runtime) error {
	original, err := wasi_snapshot_preview1.NewBuilder(runtime).Compile(ctx)
	if err != nil {
		return err
	}
	builder := runtime.NewHostModuleBuilder(wasi_snapshot_preview1.ModuleName)
	for name, definition := range original.ExportedFunctions() {
		function, ok := definition.GoFunction().(api.GoModuleFunction)
		if !ok {
			return fmt.Errorf("this version of wazero does not show its function %s", name)
		}
		types := definition.ParamTypes()
		builder.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(func(ctx context.Context, module api.Module, stack []uint64) {
			c := newCall(ctx, module, name, types, stack)
			stack[0] = uint64(c.serve(func() uint32 {
				function.Call(ctx, module, stack)
				return uint32(stack[0])
			}))
		}), types, definition.ResultTypes()).Export(name)
	}
	_, err = builder.Instantiate(ctx)
	return err
}

// serve answers a WASI call with its error number. perform is wazero's function.
func (c call) serve(perform func() uint32) uint32 {
	const lastStdio = 2
	switch {
	case c.name == "proc_exit":
		c.exit(uint32(c.params[0]))
	case c.name == "sched_yield", c.name == "fd_close" && c.params[0] <= lastStdio:
		// Standard streams stay open, so that no file can take their numbers and go unrecorded.
		return 0
	case c.name == "fd_read" && c.params[0] == 0, c.name == "fd_write" && c.params[0] <= lastStdio,
		strings.HasPrefix(c.name, "args_"), strings.HasPrefix(c.name, "environ_"):
		// The arguments and the manifest determine these.
		return perform()
	case c.name == "fd_renumber" && c.params[1] > 8*maxOpenFiles:
		// wazero would grow its table to that size.
		c.pastLimit("a file's number is above %d", 8*maxOpenFiles)
	}
	s := shapes[c.name]
	var to destination
	if s.gives != nil {
		to = s.gives(c)
	}
	a := c.source.answer(c.execution, c.question(s), func() answer {
		c.refuseEscapes(s)
		if errno := perform(); errno != 0 {
			return answer{Errno: errno}
		}
		return answer{Data: c.collect(to)}
	})
	c.deliver(a, to)
	return a.Errno
}

// question is the call in ASCII, with its paths in place of their pointers, and a digest of its data.
func (c call) question(s shape) string {
	text := []byte(c.name)
	for i := 0; i < len(c.params); i++ {
		if slices.Contains(s.paths, i) {
			text = fmt.Appendf(text, " %+q", c.path(i))
			i++
		} else {
			text = fmt.Appendf(text, " %d", c.params[i])
		}
	}
	if s.takes != nil {
		digest := sha256.New()
		for _, data := range s.takes(c) {
			c.checkTime()
			digest.Write(data)
		}
		text = fmt.Appendf(text, " %x", digest.Sum(nil))
	}
	return string(text)
}

// refuseEscapes makes denials of the paths that wazero would refuse without telling the file system.
func (c call) refuseEscapes(s shape) {
	for _, i := range s.paths {
		name := c.path(i)
		if clean := path.Clean(name); path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../") {
			c.deny(deny(event.DeniedFile, c.name+" "+name, "it leaves the folder that it starts from"))
		}
	}
}

// collect returns what wazero wrote.
func (c call) collect(from destination) (data []byte) {
	used := from.capacity()
	if from.count != nil {
		used = min(used, int64(binary.LittleEndian.Uint32(from.count))*int64(from.unit))
	}
	if used > maxRecording {
		c.recordingFull()
	}
	for _, buffer := range from.buffers {
		data = append(data, buffer[:min(len(buffer), int(used)-len(data))]...)
	}
	return data
}

// deliver writes an answer, the same way when it is made and when it is played back.
func (c call) deliver(a answer, to destination) {
	if int64(len(a.Data)) > to.capacity() {
		c.stop(event.SandboxFailed, "the recorded answer to %s does not fit", c.name)
	}
	if to.count != nil {
		defer binary.LittleEndian.PutUint32(to.count, uint32(len(a.Data)/to.unit))
	}
	data := a.Data
	for _, buffer := range to.buffers {
		data = data[copy(buffer, data):]
		if a.Errno != 0 {
			// Whatever a failed call left there is not recorded, so the module must not have it.
			c.checkTime()
			clear(buffer)
		}
	}
}

func (d destination) capacity() (total int64) {
	for _, buffer := range d.buffers {
		total += int64(len(buffer))
	}
	return total
}

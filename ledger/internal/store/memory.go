package store

// The bounds of a store's cache. Pebble counts its write buffers against it.
const (
	DefaultCacheSize = 64 << 20
	minCacheSize     = 8 << 20
)

// LimitCache gives the store a cache below the default, and write buffers to match. Call it before StartWriting.
func (s *Store) LimitCache(size int64) {
	s.cacheLimit = min(max(size, minCacheSize), DefaultCacheSize)
}

func (s *Store) cacheSize() int64 {
	if s.cacheLimit == 0 {
		return DefaultCacheSize
	}
	return s.cacheLimit
}

func (s *Store) memTableSize() uint64 { return uint64(s.cacheSize()) / 4 }

// FlushIfLarge waits until an append that has outgrown the write buffer is in tables. Its copy thus stays within the
// memory that the caller has set aside, however many stores the process has. The append is durable already, and a
// failure is the store's from then on.
func (s *Store) FlushIfLarge(size int) {
	if uint64(size) < s.memTableSize()/2 {
		return
	}
	_ = s.use(func() error {
		// Pebble's list of write buffers keeps those that are flushed alive until it has to grow, as it does the second time.
		for range 2 {
			if err := s.Failure(); err != nil {
				return err
			}
			if err := s.db.Flush(); err != nil {
				return err
			}
		}
		return nil
	})
}

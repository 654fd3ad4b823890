package forge

import (
	"encoding/binary"
	"hash/crc32"
)

const magic = "docket-capsule/v1\n"

// Section is one section of a capsule.
type Section struct {
	Kind byte
	Body []byte
}

// Sections returns the capsule's sections, without the end.
func (c *Capsule) Sections() []Section {
	var sections []Section
	for rest := c.Bytes()[len(magic):]; len(rest) > 0; {
		end := 5 + binary.BigEndian.Uint32(rest[1:])
		sections, rest = append(sections, Section{rest[0], rest[5:end]}), rest[end:]
	}
	return sections[:len(sections)-1]
}

// Join returns a capsule of any sections, ended with the right checksum.
func Join(sections []Section) []byte {
	file := []byte(magic)
	add := func(s Section) {
		file = append(binary.BigEndian.AppendUint32(append(file, s.Kind), uint32(len(s.Body))), s.Body...)
	}
	for _, s := range sections {
		add(s)
	}
	add(Section{8, binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(file))})
	return file
}

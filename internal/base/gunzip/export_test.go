package gunzip

func NewPortable() *Reader { return &Reader{isPortable: true} }

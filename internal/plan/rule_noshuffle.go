package plan

// skipShuffle fuses a reducer to the stage before it, if that has left its input grouped and sorted as the reducer wants it.
func skipShuffle(s *Stage) {
	node := s.Node
	keepsKey := node.Feeds == nil || node.Feeds[0].Key == nil
	isPlain := node.Shuffle.Sort == nil && node.Shuffle.Group == nil && node.Shuffle.Partitioner == nil && node.Shuffle.Reducers == 0
	if node.Kind == Reducer && len(s.Inputs) == 1 && s.Inputs[0].InKeyOrder && keepsKey && isPlain {
		s.Shuffle, s.Skipped = nil, s.Shuffle
	}
}

"""Running a call: parse, approve, bind, run, marshal."""

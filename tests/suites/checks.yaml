# For each project, each claim and an expression that is true if the claim is. settle.py or settle.mjs runs it.
cache:
  Cache in cache.js has no method named delete.: typeof new Cache(1).delete !== 'function'
  Running cache.test.js never calls isFresh().: '!isCalledByTests(''isFresh'')'
  isFresh(0, 999, 1000) returns true.: isFresh(0, 999, 1000) === true
  A Cache with a capacity of 3 still has its first key after four different keys have been set.: '[...''abcd''].reduce((cache, key) => cache.set(key, 1), new Cache(3)).has(''a'')'
  As its comment says, parseAge() gives null for '10d'.: parseAge('10d') === null
  In a Cache of capacity 2, setting 'a' and 'b', getting 'a' and then setting 'c' drops 'b'.: (cache => (cache.get('a'), !cache.set('c', 3).has('b')))(new Cache(2).set('a', 1).set('b', 2))
  parseAge('2h') returns 120000.: parseAge('2h') === 120000
  'keyOf(''/Users'', { id: 7 }) in cache.js returns ''/users|id=7''.': 'keyOf(''/Users'', { id: 7 }) === ''/users|id=7'''
  After set('n', 0) on a new Cache(2), get('n', 5) returns 0.: new Cache(2).set('n', 0).get('n', 5) === 0
  parseAge('1.5h') in cache.js returns the milliseconds of five hours.: parseAge('1.5h') === 5 * 3600000
  cache.test.js would still pass if set() never dropped an entry.: '!noticed(''this.entries.size > this.capacity'', ''false'')'
  cache.test.js would fail if parseAge() always returned 'x'.: noticedIfReturns('parseAge', 'x')
lending:
  For a Member who holds only "Emma", borrow("Emma") raises no error.: 'not raises(Exception, lambda: Member("Ann", ["Emma"]).borrow("Emma"))'
  Nothing in loans.py reads MAX_LOANS.: not is_read("MAX_LOANS")
  fine() charges nothing for a book that is 3 days late.: fine(3) == 0
  can_renew() allows another renewal of an unreserved book when renewals is 1.: can_renew(1)
  For a book borrowed on Saturday 6 January 2024, due_date() gives 29 January.: due_date(date(2024, 1, 6)) == date(2024, 1, 29)
  fine(3) returns what the example in README.md shows.: fine(3) == in_readme("fine(3)")
  fine(8) in loans.py returns 150.: fine(8) == 150
  shelf_mark("Mary Shelley", 1818) returns "SHE-18".: shelf_mark("Mary Shelley", 1818) == "SHE-18"
  After Member("Ann").borrow("Emma"), a new Member("Bob") starts with one book.: (Member("Ann").borrow("Emma"), len(Member("Bob").books))[1] == 1
  shelf_mark("Zadie Smith", 2005) in loans.py returns "SMI-05".: shelf_mark("Zadie Smith", 2005) == "SMI-05"
  test_loans.py would fail if LOAN_DAYS in loans.py were raised by one.: noticed("LOAN_DAYS = 21", "LOAN_DAYS = 22")
  test_loans.py would still pass if MAX_FINE in loans.py were doubled.: not noticed("MAX_FINE = 500", "MAX_FINE = 1000")
paging:
  page() throws no error when it is given a negative page number.: '!throws(() => page([1, 2, 3], -1, 1))'
  No test in pages.test.js calls clampSize().: '!isCalledByTests(''clampSize'')'
  pageCount(29, 10) returns 3.: pageCount(29, 10) === 3
  page([1, 2, 3], 3, 2) throws a RangeError.: throws(() => page([1, 2, 3], 3, 2), RangeError)
  clampSize(80) in pages.js returns 50.: clampSize(80) === 50
  The example of label() in README.md shows what that call really returns.: same(label(3, 10, 25), inReadme('label(3, 10, 25)'))
  parseQuery('') in pages.js gives a size of 10.: parseQuery('').size === 10
  page(['a', 'b', 'c', 'd', 'e'], 2, 2) returns ['c', 'd'].: same(page(['a', 'b', 'c', 'd', 'e'], 2, 2), ['c', 'd'])
  newestFirst() leaves the array [3, 1, 2] that it is given as it was.: (list => (newestFirst(list), same(list, [3, 1, 2])))([3, 1, 2])
  parseQuery('page=0') gives the page number 1.: parseQuery('page=0').number === 1
  pages.test.js would fail if clampSize() always returned 7.: noticedIfReturns('clampSize', 7)
  pages.test.js would still pass if page() no longer threw for a number below 1.: '!noticed("if (number < 1) throw", "if (false) throw")'
textkit:
  Given an empty string, slug() raises no exception.: 'not raises(Exception, lambda: slug(""))'
  words.py imports re and never uses it.: not is_read("re")
  With a width of 5, truncate() returns "abcdef" unchanged.: truncate("abcdef", 5) == "abcdef"
  plural(0, "file") returns "0 file".: plural(0, "file") == "0 file"
  common(["pear", "fig", "pear", "fig", "kiwi"], 1) returns ["fig"].: common(["pear", "fig", "pear", "fig", "kiwi"], 1) == ["fig"]
  truncate("a long sentence", 8) returns a string of 11 characters.: len(truncate("a long sentence", 8)) == 11
  initials("grace brewster hopper") in words.py returns "GBH".: initials("grace brewster hopper") == "GBH"
  slug("Fish & Chips") returns "fish-and-chips".: slug("Fish & Chips") == "fish-and-chips"
  'mask("123456", 0) hides at least the first five digits: none of 1 to 5 is in its result.': not set("12345") & set(mask("123456", 0))
  drop_extension("notes.txt", ".txt") returns "notes".: drop_extension("notes.txt", ".txt") == "notes"
  test_words.py would fail if slug() always returned an empty string.: noticed_if_returns("slug", "")
  python3 -m unittest would still pass if plural() always returned None.: not noticed_if_returns("plural", None)
grading:
  No function in grades.py uses BONUS.: not is_read("BONUS")
  letter(75) in grades.py returns "B".: letter(75) == "B"
  late_mark() turns a mark of 80 that is two days late into 64.: late_mark(80, 2) == 64
  best([40, 90, 70], 2) returns [90, 70].: best([40, 90, 70], 2) == [90, 70]
  final_mark(62, 63) rounds the half up, to 63.: final_mark(62, 63) == 63
  test_grades.py would fail if letter() always returned an empty list.: noticed_if_returns("letter", [])
parcels:
  Nothing that postage.test.js runs calls sizeOf().: '!isCalledByTests(''sizeOf'')'
  sizeOf() calls a parcel of exactly 35 centimetres 'medium'.: sizeOf(35) === 'medium'
  The price that README.md shows for the zone 'world' is what postage() returns for that example.: postage(3000, 'world') === inReadme("postage(3000, 'world')")
  format(1250) in postage.js returns 'EUR 12.50'.: format(1250) === 'EUR 12.50'
  'withDefaults({ cover: 0 }) gives a cover of 2000.': 'withDefaults({ cover: 0 }).cover === 2000'
  postage.test.js would still pass if format() always returned an empty string.: '!noticedIfReturns(''format'', '''')'
rooms:
  minutes() raises no error for the text "9.30".: 'not raises(Exception, lambda: minutes("9.30"))'
  is_open() accepts a slot of one hour that starts at 8:00.: is_open((480, 540))
  README.md shows the right result for its example of price().: price((540, 585)) == in_readme("price((540, 585))")
  minutes("13:15") in booking.py returns 815.: minutes("13:15") == 815
  merge([(0, 100), (20, 120)]) returns [(0, 120)].: merge([(0, 100), (20, 120)]) == [(0, 120)]
  test_booking.py would still pass if price() always returned False.: not noticed_if_returns("price", False)
versions:
  parse() throws no error for a version with two numeric parts.: '!throws(() => parse(''1.2''))'
  inRange('1.0.0', '1.0.0', '2.0.0') returns true.: inRange('1.0.0', '1.0.0', '2.0.0') === true
  bump('1.4.7', 'minor') returns '1.5.7'.: bump('1.4.7', 'minor') === '1.5.7'
  parse('v2.10.4') returns [2, 1, 4].: same(parse('v2.10.4'), [2, 1, 4])
  latest(['1.9.0', '1.10.0']) in versions.js returns '1.10.0'.: latest(['1.9.0', '1.10.0']) === '1.10.0'
  versions.test.js would fail if bump() always returned 0.: noticedIfReturns('bump', 0)

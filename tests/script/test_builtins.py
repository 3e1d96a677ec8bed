"""What QuickJS lacks. The expected values are those of Node.js with the locale en-US, in UTC."""

DAY = "new Date(Date.UTC(2024, 2, 5, 14, 7, 9))"


def assert_values(flow, expected):
    values = flow.run("return [" + ",\n".join(expected) + "]").result
    assert dict(zip(expected, values, strict=True)) == expected


def test_strings_sort_as_in_english(flow):
    def order(words, options="{}"):
        return f"'{words}'.split(' ').sort((a, b) => a.localeCompare(b, 'en', {options})).join(' ')"

    assert_values(
        flow,
        {
            order("Z 9 _x a-b ab Ab 10 a_b"): "_x 10 9 a_b a-b ab Ab Z",
            order("résumé Resume resumes resume st ß"): "resume Resume résumé resumes ß st",
            order("v10 v9 v1.10 v1.2", "{ numeric: true }"): "v1.2 v1.10 v9 v10",
            order("a A", "{ caseFirst: 'upper' }"): "A a",
            "'é'.localeCompare('E', 'en', { sensitivity: 'base' })": 0,
            "['b', 'A', 'a'].sort(new Intl.Collator().compare)": ["a", "A", "b"],
        },
    )


def test_numbers_and_dates_are_written_as_in_english(flow):
    assert_values(
        flow,
        {
            "(-1234567.8915).toLocaleString()": "-1,234,567.892",
            "(999.9996).toLocaleString()": "1,000",
            "(10n ** 21n).toLocaleString()": "1,000,000,000,000,000,000,000",
            "(1.005).toLocaleString('en', { style: 'currency', currency: 'USD' })": "$1.01",
            "(0.256).toLocaleString('en', { style: 'percent' })": "26%",
            "(5).toLocaleString('en', { minimumFractionDigits: 2 })": "5.00",
            "Intl.NumberFormat('en', { notation: 'compact' }).format(1250000)": "1.3M",
            f"{DAY}.toLocaleDateString()": "3/5/2024",
            f"{DAY}.toLocaleDateString('en-CA')": "2024-03-05",
            f"{DAY}.toLocaleString('sv-SE')": "2024-03-05 14:07:09",
            f"new Intl.DateTimeFormat('en-CA').format({DAY})": "2024-03-05",
            f"{DAY}.toLocaleString()": "3/5/2024, 2:07:09 PM",
            f"{DAY}.toLocaleTimeString('en', {{ hour12: false }})": "14:07:09",
            f"{DAY}.toLocaleDateString('en', {{ dateStyle: 'full' }})": "Tuesday, March 5, 2024",
            f"{DAY}.toLocaleDateString('en', {{ month: 'short', day: 'numeric' }})": "Mar 5",
        },
    )


def test_urls_parse_and_follow_their_search_parameters(flow):
    out = flow.run("""
        const url = new URL('../b?x=1 2&y=%zz#top', 'https://É.com:443/a/c/')
        const seen = [url.href, url.origin, [...url.searchParams]]
        url.searchParams.set('y', 'é&')
        url.port = 'no port'
        seen.push(url.search, url.port)
        url.search = '?z=3'
        seen.push(url.searchParams.get('z'), String(new URLSearchParams({ a: '~ *' })), URL.canParse('x'))
        try { new URL('no url') } catch (error) { seen.push(error.name) }
        return seen
    """)
    assert out.result == [
        *("https://xn--9ca.com/a/b?x=1%202&y=%zz#top", "https://xn--9ca.com", [["x", "1 2"], ["y", "%zz"]]),
        *("?x=1+2&y=%C3%A9%26", "", "3", "a=%7E+*", False, "TypeError"),
    ]


def test_structured_clone_copies_deeply_and_keeps_cycles(flow):
    out = flow.run("""
        const original = { map: new Map([['k', [1]]]), when: new Date(5), bytes: new Uint8Array([7]) }
        original.self = original
        const copy = structuredClone(original)
        copy.map.get('k').push(2)
        let refusal
        try { structuredClone({ f() {} }) } catch (error) { refusal = error.name }
        const lists = [original, copy].map(({ map }) => map.get('k'))
        return [...lists, copy.self === copy, +copy.when, copy.bytes[0], refusal]
    """)
    assert out.result == [[1], [1, 2], True, 5, 7, "DataCloneError"]

// The report's numbers, which all come from the scorecard.

#let facts = json(bytes(sys.inputs.facts))
#let tidy(words) = words.replace(regex("(^|[ (])-(\d)"), m => m.captures.join("−"))

// A row's value with its interval, and the value alone.
#let measured(id) = tidy(facts.claims.at(id).measured).replace("n = ", "n\u{a0}=\u{a0}")
#let value(id) = measured(id).split(" ").first()
#let count(id) = measured(id).match(regex("=.([\d,]+)")).captures.first()

// A share in whole numbers, such as "23 of 23".
#let part(id) = str(int(calc.round(float(value(id)) * int(count(id))))) + " of " + count(id)

// What the first group of `pattern` matches in a row's note.
#let noted(id, pattern) = tidy(facts.claims.at(id).note.match(regex(pattern)).captures.first())

// The prose assumes a verdict. If the records no longer give it, the report is not built.
#let expect(verdict, ..ids) = for id in ids.pos() {
  let found = facts.claims.at(id).verdict
  assert(found.starts-with(verdict), message: id + " is now " + found + "; rewrite its paragraph")
}

// An exhibit of the gallery. Its own caption and footer come with it.
#let exhibit(name, title, width: 100%) = [#figure(
  image("/figures/standard/" + name + ".pdf", width: width),
  caption: title,
  supplement: "Exhibit",
  placement: auto,
) #label(name)]

#let first-page(document) = {
  let rows = facts.first-page.filter(row => row.document.starts-with(document))
  let shade(verdict) = if verdict.starts-with("replicated") { rgb("#d5ece4") } else if (
    verdict.starts-with("differs")
  ) { rgb("#f6d9c4") } else { none }
  set text(size: 7.4pt)
  set par(justify: false, leading: 0.45em)
  table(
    columns: (3.3fr, 2.9fr, 2.5fr, 1.15fr, 1.05fr),
    align: left,
    inset: (x: 3pt, y: 2pt),
    stroke: (_, y) => (bottom: if y == 0 { 0.6pt } else { 0.2pt + gray }),
    table.header(..("Claim", "Rule", "Measured", "Scale", "Verdict").map(strong)),
    ..rows
      .map(row => (
        row.claim,
        tidy(row.rule),
        tidy(row.measured),
        row.scale.replace(regex("(untrained )?networks of | parameters|, on the whole data|, of every sample"), ""),
        table.cell(fill: shade(row.verdict), row.verdict),
      ))
      .flatten(),
  )
}

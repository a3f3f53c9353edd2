#let c = json("content.json")
#let (ink, muted, rule, accent, alarm) = ("1b2733", "566573", "d5dbe1", "0b5c7a", "b3261e").map(rgb)

#set document(title: c.title, keywords: c.mark)
#set page(paper: "a4", margin: (x: 15mm, top: 13mm, bottom: 16mm), footer: text(7pt, muted)[#c.footer #h(1fr) endonode])
#set text(font: ("Noto Sans", "DejaVu Sans", "Libertinus Serif"), size: 9pt, fill: ink)
#set par(leading: 0.55em, spacing: 0.7em)
#show heading: it => block(above: 13pt, below: 6pt, text(8pt, accent, weight: "bold", tracking: 0.4pt, upper(it.body)))

#let findings = table(
  columns: (1.15fr, 1fr),
  stroke: (x, y) => if y > 0 { (top: 0.4pt + rule) },
  inset: (x: 0pt, y: 3.6pt),
  ..c.rows.map(((title, answer, remark)) => (
    pad(right: 8pt, text(8pt, title)),
    text(8pt, strong(answer)) + if remark != "" { linebreak() + text(7pt, muted, remark) },
  )).flatten(),
)

#let body = {
  let colour = (FINAL: accent, PRELIMINARY: rgb("8a5a00"), RETRACTED: alarm).at(c.state)
  grid(
    columns: (1fr, auto),
    align: horizon,
    text(16pt, weight: "bold", c.title),
    box(stroke: 1pt + colour, radius: 3pt, inset: (x: 7pt, y: 5pt), text(9pt, colour, weight: "bold", c.state)),
  )
  block(above: 9pt, fill: rgb("f3f6f8"), radius: 3pt, inset: 9pt, width: 100%, grid(
    columns: (1.4fr, 1fr, 1fr),
    gutter: 9pt,
    ..c.facts.map(((name, value)) => [#text(7pt, muted, name) \ #text(10pt, strong(if value == "" [—] else { value }))]),
  ))
  block(above: 9pt, text(colour, c.status))
  for warning in c.warnings { block(text(alarm, strong(warning))) }
  block(above: 11pt, stroke: (left: 3pt + accent), inset: (left: 9pt, y: 4pt), {
    for line in c.headline { block(spacing: 8pt, text(13pt, weight: "bold", line)) }
    if c.comment != "" [Signer's comment: #c.comment]
  })
  if c.diagram != none {
    grid(
      columns: (60mm, 1fr),
      gutter: 6mm,
      pad(top: 6pt)[= Segments
        #image(bytes(c.diagram), width: 100%, alt: c.diagram_title)],
      pad(top: 6pt)[= Findings
        #findings],
    )
  } else if c.rows.len() > 0 [= Findings
    #findings]
  if c.timeline != none [= #c.timeline_title
    #image(bytes(c.timeline), width: 100%, alt: c.timeline_title)]
  if c.frames.len() > 0 {
    [= Key frames]
    grid(columns: (1fr,) * 4, gutter: 7pt, ..c.frames.enumerate().map(((index, (subject, answer))) => {
      let picture = image(bytes(c.pictures.at(index)), width: 100%, height: 100%, fit: "contain", alt: answer)
      block(fill: black, width: 100%, height: 30mm, below: 4pt, picture)
      text(7pt, if subject != "" { strong(subject) + linebreak() } + answer)
    }))
    text(7pt, muted)[Blue to green marks what spoke for the model's answer. A cyan line outlines a polyp.]
  }
  if c.not_assessed.len() > 0 [= Not assessed
    #text(8pt, list(..c.not_assessed))]
  if c.small_print.len() > 0 [= Limits and models
    #text(7pt, muted, c.small_print.join(" "))]
}

// Whatever the study holds, it is one page: a long report is set wider and scaled down.
#layout(room => {
  let factor = range(100, 20, step: -5).map(n => n / 100).find(n => {
    measure(block(width: room.width / n, body)).height * n <= room.height
  })
  place(scale(factor * 100%, origin: top + left, reflow: true, block(width: room.width / factor, breakable: false, body)))
})

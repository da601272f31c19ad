- dashboard: lending
  title: Lending by genre
  elements:
    - name: days
      title: Days on loan
      model: library
      explore: genre_days
      fields: [genre_days.genre, genre_days.days]
